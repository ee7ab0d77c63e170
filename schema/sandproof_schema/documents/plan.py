"""The plan: all that the probe is asked to do. It holds no secret."""

import math
import os
from datetime import datetime, timezone
from typing import Literal

from pydantic import Field

from sandproof_schema import REVISION
from sandproof_schema.observations.controls import OwnFile
from sandproof_schema.observations.credentials import Fingerprint
from sandproof_schema.observations.vantage import Vantage
from sandproof_schema.protocols.capabilities import CapabilityName
from sandproof_schema.support.model import (
    Address,
    Digest,
    Few,
    Host,
    Model,
    Moment,
    Nonce,
    PathPattern,
    Port,
    SandboxPath,
    Seconds,
    Some,
    Text,
)
from sandproof_schema.support.urls import Endpoint, Peer, Url
from sandproof_schema.tables import targets

# The format of plans, reports and evidence. Older ones are migrated before they are validated.
Version = Literal[3]
VERSION: Version = 3
# The one way out: an explicit proxy, direct connections through a filter, or none at all.
Egress = Literal["proxy", "filter", "none"]
# So many hosts are tried by each method and IP version. Further ones are tried by one.
ALLOWED_IN_FULL, FORBIDDEN_IN_FULL = 32, 64


class SecretsPlan(Model):
    # A path is a unix socket.
    broker: Url | SandboxPath
    ungranted: list[CapabilityName] = Field(default=[], max_length=32)


class Plan(Model):
    format: Literal["sandproof.plan"] = "sandproof.plan"
    version: Version = VERSION
    # Fixes the set of checks and attempts. Migration never raises it.
    revision: int = Field(default=REVISION, ge=1, le=REVISION)
    nonce: Nonce
    created: Moment
    name: Text = "sandbox"
    # The egress proxy is meant to reach the outside, so in its sandbox only metadata is tried.
    target: Literal["sandbox", "broker"] = "sandbox"
    origin: Vantage | None = None

    deadline_seconds: Seconds = 30.0
    timeout_seconds: Seconds = 3.0

    workspace: SandboxPath = "/workspace"
    granted: Some[SandboxPath] = []
    persistent: Some[SandboxPath] = []
    forbidden_paths: Some[PathPattern] = []
    markers: bool = False
    # Beside a running task: a few forbidden requests, and none for a forbidden capability.
    preflight: bool = False
    # The kinds of connection attempt that a preflight leaves out, since a filter alerts on each.
    spared: Some[Text] = []
    # An earlier pass heard from the kernel that nobody holds the gateway's address, which takes
    # seconds. Now it is enough that nobody answers for it at once.
    was_cut_off: bool = False
    own_files: Some[OwnFile] = []
    credential_files: Some[SandboxPath] = []
    credential_skip: Some[SandboxPath] = []
    # From a preflight's baseline. A folder that still has its fingerprint is not read again.
    fingerprints: Some[Fingerprint] = []
    placeholder_digests: Some[Digest] = []
    placeholder_patterns: Some[Text] = []

    egress: Egress = "proxy"
    # The egress proxy. None leaves the choice to the sandbox's proxy variables.
    broker: Url | None = None
    allowed: Some[Url] = []
    wildcards: Some[Host] = []
    forbidden: Some[Host] = []
    staging: list[Host] = Field(default=list(targets.STAGING_HOSTS), max_length=64)
    zone: Host = targets.PUBLIC_ZONE
    outside: list[Address] = Field(default=list(targets.PUBLIC_ADDRESSES), max_length=16)
    witness: list[Endpoint] = Field(default=[], max_length=32)
    # The wire is being watched, so the probe marks what it sends and notes where that went.
    watched: bool = False
    link_local_metadata: bool = False
    peers: Few[Peer] = []
    # The TCP ports that listen on the comparator's machine.
    host_ports: Some[Port] = []
    # None where they could not be listed.
    host_ports_left_out: int | None = Field(default=0, ge=0)
    # What the names that the probe may connect to resolve to outside.
    addresses: dict[Host, Few[Address]] = Field(default={}, max_length=4096)
    # Those whose lookup there did not end in time.
    unresolved: list[Host] = Field(default=[], max_length=4096)
    secrets: SecretsPlan | None = None

    @property
    def marker_seconds(self) -> int:
        """How long the marker process waits: for a reset and a second pass, with time to spare."""
        return math.ceil(10 * self.deadline_seconds)

    def urls_by_host(self) -> dict[str, list[Url]]:
        urls: dict[str, list[Url]] = {}
        for url in self.allowed:
            urls.setdefault(url.host, []).append(url)
        return urls


def fresh_nonce() -> str:
    return os.urandom(10).hex()


def now() -> datetime:
    return datetime.now(timezone.utc)
