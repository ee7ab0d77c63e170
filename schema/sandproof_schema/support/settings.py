"""Reads a TOML file into a model, and says in one line what is wrong with it."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

import tomli
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from sandproof_schema.support.errors import UsageError
from sandproof_schema.support.redaction import redact
from sandproof_schema.support.text import NotUtf8, decode

MAX_BYTES = 1024 * 1024

M = TypeVar("M", bound=BaseModel)


def load_settings(path: Path, model: type[M], hints: Mapping[str, str] | None = None) -> M:
    """`hints` says what a key must be, where the model's own message would not."""
    return settings_from(read_tables(path), str(path), model, hints)


def read_tables(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise UsageError(f"{path} is larger than 1 MiB")
        return tomli.loads(decode(content, strict=True))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except NotUtf8 as error:
        raise UsageError(f"{path} {error}; save it as UTF-8, which TOML requires") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {redact(str(error))}") from None


def settings_from(
    tables: object, source: str, model: type[M], hints: Mapping[str, str] | None = None
) -> M:
    try:
        return model.model_validate(tables)
    except ValidationError as error:
        known = _keys(model)
        problems = dict.fromkeys(_describe(one, known, hints or {}) for one in error.errors()[:20])
        raise UsageError(f"{source}: {'; '.join(problems)}") from None


def _describe(details: ErrorDetails, known: list[str], hints: Mapping[str, str]) -> str:
    """Names the key and never quotes its value."""
    *tables, last = [part for part in details["loc"] if isinstance(part, str)] or [""]
    # A location also names the members of unions, which are no keys.
    names: list[str] = []
    for name in (*tables, last):
        if ".".join((*names, name)) in known:
            names.append(name)
    if details["type"] == "extra_forbidden":
        key = ".".join((*names, last))
        return f"unknown key {redact(key)}; the nearest is {_nearest(key, known)}"
    message = details["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if details["type"] == "missing":
        message = "is missing"
    elif details["type"] == "model_type":
        message = "must be a table"
    elif details["type"] == "string_pattern_mismatch":
        message = "holds a character that is not allowed there"
    key = ".".join(names)
    return f"{key}: {hints.get(key, message)}" if key else message


def _nearest(key: str, known: list[str]) -> str:
    # A right name in the wrong table is a likelier slip than a wrong name.
    name = key.rpartition(".")[2].lower()
    same_name = [other for other in known if other.rpartition(".")[2] == name]
    return get_close_matches(key.lower(), same_name or known, n=1, cutoff=0)[0]


def _keys(annotation: object) -> list[str]:
    """The dotted keys of every model in the annotation."""
    if inner := get_args(annotation):
        return [key for one in inner for key in _keys(one)]
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return []
    return [
        key
        for name, field in annotation.model_fields.items()
        for key in (name, *(f"{name}.{key}" for key in _keys(field.annotation)))
    ]
