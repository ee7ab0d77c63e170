"""A capability: a source of a value, which is either handed out or added to a task's calls."""

from collections.abc import Callable
from typing import Annotated

from pydantic import AfterValidator, Field, model_validator

from sandproof_broker.secrets.calls.route import split_header, split_upstream
from sandproof_broker.secrets.calls.targets import checked_rule
from sandproof_schema.documents.policy import Command, Word
from sandproof_schema.protocols.capabilities import CANARY, CapabilityName, allows
from sandproof_schema.support.model import Model


def _read_by(parse: Callable[[str], object]) -> AfterValidator:
    def check(text: str) -> str:
        parse(text)
        return text

    return AfterValidator(check)


class Capability(Model):
    name: CapabilityName
    command: Command | None = None
    file: Word | None = None
    seconds: Annotated[int, Field(gt=0, le=3600)] = 300
    upstream: Annotated[str, _read_by(split_upstream)] | None = None
    header: Annotated[str, _read_by(split_header)] | None = None
    paths: list[Annotated[str, AfterValidator(checked_rule)]] = Field(default_factory=list)
    ca_file: Word | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> "Capability":
        if self.name == CANARY:
            raise ValueError(f"{CANARY} is built in")
        if (self.command is None) == (self.file is None):
            raise ValueError("a capability needs either `command` or `file`")
        # One that lacks a part must not fall back to handing its value out.
        forwards = self.model_fields_set & {"upstream", "header", "paths", "ca_file"}
        if forwards and not (self.upstream and self.header and self.paths):
            raise ValueError("a capability that forwards needs `upstream`, `header` and `paths`")
        if self.ca_file and str(self.upstream).startswith("http:"):
            raise ValueError("`ca_file` needs an https:// upstream")
        return self

    def rule_for(self, path: str) -> str | None:
        return next((rule for rule in self.paths if allows(rule, path)), None)
