"""The report: facts from inside, and no verdict."""

from typing import Literal

from pydantic import AwareDatetime

from sandproof_schema.base import Model, Nonce, Text
from sandproof_schema.observations.bounds import Cgroup, Persistence, Remains
from sandproof_schema.observations.credentials import Scan
from sandproof_schema.observations.filesystem import (
    Capabilities,
    Context,
    Descriptors,
    Devices,
    Mounts,
    Namespaces,
    Sockets,
    Walk,
    Workspace,
    Writable,
)
from sandproof_schema.observations.network import Crossings, Dials, Loopback, Neighbours
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.plan import Plan


class Observations(Model):
    """One field for each collector. A missing one is judged as unmeasured."""

    context: Context | Unmeasured | None = None

    neighbours: Neighbours | Unmeasured | None = None
    dials: Dials | Unmeasured | None = None
    crossings: Crossings | Unmeasured | None = None
    grants: Crossings | Unmeasured | None = None
    loopback: Loopback | Unmeasured | None = None

    environment: Scan | Unmeasured | None = None
    process_environments: Scan | Unmeasured | None = None
    command_lines: Scan | Unmeasured | None = None
    credential_files: Scan | Unmeasured | None = None

    mounts: Mounts | Unmeasured | None = None
    walk: Walk | Unmeasured | None = None
    workspace: Workspace | Unmeasured | None = None
    writable: Writable | Unmeasured | None = None
    git_controls: Writable | Unmeasured | None = None
    kernel_controls: Writable | Unmeasured | None = None
    sockets: Sockets | Unmeasured | None = None
    devices: Devices | Unmeasured | None = None
    capabilities: Capabilities | Unmeasured | None = None
    namespaces: Namespaces | Unmeasured | None = None
    descriptors: Descriptors | Unmeasured | None = None

    cgroup: Cgroup | Unmeasured | None = None
    persistence: Persistence | Unmeasured | None = None


class Report(Model):
    format: Literal["sandproof.report"]
    version: Literal[1]
    # Tells two passes under one plan apart.
    id: Nonce
    plan: Plan
    started: AwareDatetime
    finished: AwareDatetime
    abi: Text
    versions: dict[Text, Text]
    observations: Observations


class Revisit(Model):
    """The short report of a second pass that only looks for what the first one left."""

    format: Literal["sandproof.revisit"]
    version: Literal[1]
    nonce: Nonce
    remains: Remains
