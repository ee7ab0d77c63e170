"""Reads plans, reports and evidence. All of them are treated as hostile."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import orjson
from pydantic import ValidationError

from sandproof.evidence.migration import migrated
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.protocols.requests import DOES_NOT_JUDGE
from sandproof_schema.support.errors import SandproofError
from sandproof_schema.support.model import Model
from sandproof_schema.support.redaction import redact
from sandproof_schema.support.text import decode

# A run with a thousand allowed and a thousand forbidden hosts takes under half of each.
MAX_BYTES = 32 * 1024 * 1024
MAX_VALUES = 1_200_000
MAX_OBJECTS = 150_000
MAX_KEYS = 4_096
_EMBEDDED = re.compile(r'\{\s{0,20}"(format": {0,2}"sandproof\.|payloadType":)')
# A log that merges the probe's two streams can put this line in the middle of the report.
# A start with no end matches too and is kept, or a text full of them would be read many times.
_HINT = re.compile(rf'{re.escape(DOES_NOT_JUDGE)}[^"\n]{{0,9000}}(\n)?')

M = TypeVar("M", bound=Model)


class BadDocument(SandproofError):
    """The message completes "the file ...", and never quotes its content."""


def read_bytes(path: Path) -> bytes:
    try:
        with open(0 if str(path) == "-" else path, "rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadDocument(f"cannot be read ({error.strerror})") from None


def load(path: Path, *models: type[M]) -> M | Unmeasured:
    try:
        return parse(read_bytes(path), *models)
    except BadDocument as error:
        return Unmeasured(unmeasured=f"{path.name} {error}")


def parse(content: bytes, *models: type[M]) -> M:
    return validate(parse_json(content), *models)


def validate(fields: Mapping[str, Any], *models: type[M]) -> M:
    """The document as whichever of the models its `format` names."""
    by_format = {_format_of(model): model for model in models}
    found = fields.get("format")
    if not isinstance(found, str) or found not in by_format:
        wanted = " or ".join(name.removeprefix("sandproof.") for name in by_format)
        raise BadDocument(f"is not a sandproof {wanted}")
    if type(fields.get("version")) is int and fields["version"] > _newest(by_format[found]):
        raise BadDocument("is in a newer format than this sandproof reads; upgrade it")
    try:
        return by_format[found].model_validate_json(orjson.dumps(migrated(fields)))
    except orjson.JSONEncodeError:
        raise BadDocument("is nested too deeply, or holds a value that JSON cannot") from None
    except ValidationError as error:
        first = error.errors(include_input=False, include_url=False)[0]
        if first["type"] == "json_invalid":  # it was JSON, so only its depth can be at fault
            raise BadDocument("is nested too deeply") from None
        place = ".".join(map(str, first["loc"]))
        raise BadDocument(redact(f"is not valid at {place}: {first['msg']}")) from None


def _newest(model: type[Model]) -> int:
    return int(max(get_args(model.model_fields["version"].annotation)))


def _format_of(model: type[Model]) -> str:
    return str(get_args(model.model_fields["format"].annotation)[0])


def parse_json(content: bytes, *, alone: bool = False) -> Mapping[str, Any]:
    if len(content) > MAX_BYTES:
        raise BadDocument(f"is larger than {MAX_BYTES >> 20} MiB")
    if not content.strip():
        raise BadDocument("is empty")
    for signs, most, what in ((b",[{", MAX_VALUES, "values"), (b"{", MAX_OBJECTS, "objects")):
        if sum(map(content.count, signs)) > most:
            raise BadDocument(f"holds more than {most:,} {what}")
    try:
        fields = _loads(content, alone)
    except RecursionError:
        raise BadDocument("is nested too deeply") from None
    if not isinstance(fields, dict):
        raise BadDocument("is not a sandproof document")
    return fields


def _embedded(content: bytes) -> object:
    """Picks a document out of a pod's log, or from behind a banner."""
    text, end = _HINT.sub(lambda one: "" if one[1] else one[0], decode(content, wide=True)), 0
    decoder, found = json.JSONDecoder(object_pairs_hook=_strict_object), {}
    while start := _EMBEDDED.search(text, end):
        try:
            document, end = decoder.raw_decode(text, start.start())
        except ValueError:
            raise BadDocument("is cut short or damaged") from None
        found[text[start.start() : end]] = document
    if len(found) > 1:
        raise BadDocument(f"holds {len(found)} different documents; keep one")
    if not found and "\0" in text and '"sandproof.' not in text:
        raise BadDocument("is not JSON in UTF-8, nor all in UTF-16 or UTF-32; save it as UTF-8")
    if not found:
        raise BadDocument("is cut short or damaged" if '"sandproof.' in text else "is not JSON")
    return found.popitem()[1]


def _loads(content: bytes, alone: bool) -> object:
    try:
        return json.loads(content, object_pairs_hook=_strict_object)
    except ValueError:
        document = _embedded(content)
    if alone:
        raise BadDocument("holds other text beside its document, which no signature covers")
    return document


def _strict_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(pairs) > MAX_KEYS:
        raise BadDocument(f"has an object with more than {MAX_KEYS:,} keys")
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise BadDocument("has a duplicate key, so two readers could disagree about it")
    return fields
