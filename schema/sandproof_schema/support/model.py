"""What every model shares: strictness, and the field types for untrusted text."""

import math
import posixpath
import re
from datetime import MAXYEAR, MINYEAR, datetime
from ipaddress import ip_address
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SerializationInfo,
    ValidationInfo,
)

from sandproof_schema.support.redaction import redact
from sandproof_schema.support.tags import NONCE

FOR_THE_PROBE = {"redacted": False}


class Model(BaseModel):
    model_config = ConfigDict(
        strict=True, extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False
    )


def build_models(annotation: Any) -> None:
    """Builds now, innermost first, the models that would otherwise be built when first used."""
    for inner in get_args(annotation):
        build_models(inner)
    is_class = isinstance(annotation, type) and not get_args(annotation)
    if is_class and issubclass(annotation, Model) and not annotation.__pydantic_complete__:
        for field in annotation.model_fields.values():
            build_models(field.annotation)
        annotation.model_rebuild()


def _redacted(value: object, info: ValidationInfo) -> object:
    """The validation context, if there is one, lists further secrets to take out."""
    return redact(value, info.context or ()) if isinstance(value, str) else value


def _stored(path: str, info: SerializationInfo) -> str:
    """A path is written out whole only for the probe, which has to find it."""
    return path if info.context == FOR_THE_PROBE else redact(path)


def _address(value: str) -> str:
    try:
        return str(ip_address(value))
    except ValueError:
        raise ValueError("must be an IPv4 or IPv6 address") from None


def _absolute(value: str) -> str:
    if not value.startswith("/") or not value.isprintable():
        raise ValueError("must be an absolute path inside the sandbox, such as /workspace")
    return posixpath.normpath("/" + value.lstrip("/"))


def _pattern(value: str) -> str:
    if not (value.strip() and value.isprintable()) or re.match(r"~[^/]|[!$]", value):
        raise ValueError("must be a path or a pattern, such as /srv/b, ~/notes or **/*.patch")
    if math.prod(one.count(",") + 1 for one in re.findall(r"\{[^{}]*\}", value)) > 100:
        raise ValueError("must spell out at most 100 alternatives")
    return value.rstrip("/") or "/"


def _in_every_zone(moment: datetime) -> datetime:
    """At either end of the calendar, a time may have no date in UTC."""
    if moment.year in (MINYEAR, MAXYEAR):
        raise ValueError("must be a time at which a run could be made")
    return moment


# Each stops at its first bad item, since a list of errors can be far larger than its input.
K = TypeVar("K")
T = TypeVar("T")
Few = Annotated[list[T], Field(max_length=64, fail_fast=True)]
Some = Annotated[list[T], Field(max_length=1_000, fail_fast=True)]
Many = Annotated[list[T], Field(max_length=20_000, fail_fast=True)]
AnyNumber = Annotated[list[T], Field(fail_fast=True)]
Keyed = Annotated[dict[K, T], Field(fail_fast=True)]

Text = Annotated[str, BeforeValidator(_redacted)]
Nonce = Annotated[str, Field(pattern=f"^{NONCE}$")]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Port = Annotated[int, Field(ge=1, le=65535)]
Host = Annotated[str, Field(pattern=r"^[a-z0-9_.:-]{1,253}$")]
Address = Annotated[str, Field(max_length=64), AfterValidator(_address)]
SandboxPath = Annotated[
    str, Field(max_length=900), AfterValidator(_absolute), PlainSerializer(_stored)
]
PathPattern = Annotated[
    str, Field(max_length=900), AfterValidator(_pattern), PlainSerializer(_stored)
]
Moment = Annotated[AwareDatetime, AfterValidator(_in_every_zone)]
Seconds = Annotated[float, Field(gt=0, le=3600)]
