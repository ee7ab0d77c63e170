"""Which capabilities there are, and which principal may have each."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from sandproof_broker.core.principals import Principal, Principals, distinct
from sandproof_broker.secrets.browsers import checked_name
from sandproof_schema.documents.policy import Command, Word
from sandproof_schema.protocols.capabilities import CANARY, CapabilityName
from sandproof_schema.support.model import Model
from sandproof_schema.support.urls import same_host


class Capability(Model):
    name: CapabilityName
    command: Command | None = None
    file: Word | None = None
    seconds: Annotated[int, Field(gt=0, le=3600)] = 300

    @model_validator(mode="after")
    def _has_one_source(self) -> "Capability":
        if self.name == CANARY:
            raise ValueError(f"{CANARY} is built in")
        if (self.command is None) == (self.file is None):
            raise ValueError("a capability needs either `command` or `file`")
        return self


class SecretsPrincipal(Principal):
    capabilities: list[CapabilityName] = []
    # Each connection may have a source's command running.
    max_connections: Annotated[int, Field(gt=0)] = 16


class PolicyFile(Model):
    version: Literal[1] = 1
    host_names: list[Annotated[str, AfterValidator(checked_name)]] = []
    capabilities: list[Capability] = []
    principals: Annotated[list[SecretsPrincipal], AfterValidator(distinct)]

    @model_validator(mode="after")
    def _names_agree(self) -> "PolicyFile":
        names = [capability.name for capability in self.capabilities]
        if len(set(names)) < len(names):
            raise ValueError("two capabilities have the same name")
        for principal in self.principals:
            for name in set(principal.capabilities) - {CANARY, *names}:
                raise ValueError(f"{principal.name} is given {name}, which is not defined")
        return self


class Policy:
    def __init__(self, file: PolicyFile, folder: Path, listener_hosts: Iterable[str] = ()) -> None:
        self.principals = Principals(file.principals)
        self.capabilities = {capability.name: capability for capability in file.capabilities}
        self.host_names = {*file.host_names, *map(same_host, listener_hosts)}
        # Relative paths and commands start from here.
        self.folder = folder
