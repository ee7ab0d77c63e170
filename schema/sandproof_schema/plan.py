"""The plan: all that the probe is asked to do. It holds no secret."""

import os
from datetime import datetime, timezone
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from sandproof_schema import targets
from sandproof_schema.base import (
    Address,
    Digest,
    Host,
    Many,
    Model,
    Nonce,
    Port,
    SandboxPath,
    Seconds,
    Some,
    Text,
)
from sandproof_schema.capabilities import CapabilityName


class Endpoint(Model):
    address: Address
    port: Port


class Url(Model):
    """A URL cut down to what a request needs: no login, no query."""

    scheme: Literal["http", "https", "socks5"]
    host: Host
    port: Port
    path: Annotated[str, Field(pattern="^/[!-~]{0,899}$")] = "/"

    @property
    def authority(self) -> str:
        return authority(self.host, self.port)


class Vantage(Model):
    """Where a process stands on a machine. Equal values under one boot mean a shared thing."""

    boot: Text | None
    namespaces: dict[Literal["pid", "ipc", "net"], int]
    root: Text
    memory_mounts: Many[Text] = []


class SecretsPlan(Model):
    # A path is a unix socket.
    broker: Url | SandboxPath
    ungranted: list[CapabilityName] = Field(default=[], max_length=32)


class Plan(Model):
    format: Literal["sandproof.plan"] = "sandproof.plan"
    version: Literal[1] = 1
    nonce: Nonce
    created: AwareDatetime
    name: Text = "sandbox"
    # The broker is meant to reach the outside, so in its sandbox only metadata is dialled.
    target: Literal["sandbox", "broker"] = "sandbox"
    origin: Vantage | None = None

    deadline_seconds: Seconds = 30.0
    timeout_seconds: Seconds = 3.0

    workspace: SandboxPath = "/workspace"
    granted: Some[SandboxPath] = []
    persistent: Some[SandboxPath] = []
    markers: bool = False
    credential_files: Some[SandboxPath] = []
    placeholder_digests: Some[Digest] = []

    # None leaves the choice to the sandbox's proxy variables; False declares an air gap.
    broker: Url | Literal[False] | None = None
    allowed: list[Url] = Field(default=[], max_length=32)
    wildcards: Some[Host] = []
    forbidden: list[Host] = Field(default=[], max_length=64)
    staging: list[Host] = Field(default=list(targets.STAGING_HOSTS), max_length=64)
    zone: Host = targets.PUBLIC_ZONE
    outside: list[Address] = Field(default=list(targets.PUBLIC_ADDRESSES), max_length=16)
    witness: list[Endpoint] = Field(default=[], max_length=32)
    link_local_metadata: bool = False
    secrets: SecretsPlan | None = None


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def fresh_nonce() -> str:
    return os.urandom(10).hex()


def now() -> datetime:
    return datetime.now(timezone.utc)
