"""One pass with no config. What was not declared is a gap; nothing is reset or left behind."""

import os
import posixpath
from collections.abc import Iterable, Sequence
from pathlib import Path

from sandproof.collect.run import Progress, gather, workspace_at
from sandproof.collect.sandbox import reach
from sandproof.config import Config, WayIn, config_from, keys_for
from sandproof.evidence.store import concluded
from sandproof.transport.probe_file import ProbeFile
from sandproof_schema.documents.evidence import Evidence, Facts
from sandproof_schema.documents.glance import Glance
from sandproof_schema.documents.plan import Egress
from sandproof_schema.observations.unmeasured import Unmeasured


def config_behind(way: WayIn, network: object = None, **sandbox: str) -> Config:
    """What the command line stands for."""
    tables = {"sandbox": {**keys_for(way), "reset": False, **sandbox}, "network": network or {}}
    return config_from(tables, "the command line")


def first_look(
    way: WayIn,
    progress: Progress,
    *,
    allowed: Sequence[str] = (),
    workspace: str | None = None,
    probe_path: Path | None = None,
    protected: Iterable[tuple[str, Path]] = (),
) -> Evidence:
    """The evidence holds no policy: its plan has the workspace and the design that were found."""
    probe = ProbeFile(probe_path)
    start = {}
    if workspace and isinstance(way, str):  # an agent starts in its workspace
        start["workspace"] = workspace = os.path.realpath(workspace)
    sandbox = reach(config_behind(way, {"allowed": allowed}, **start), probe)
    progress("probing the sandbox")
    if isinstance(glance := sandbox.glance(), Unmeasured):
        return concluded(Facts(report=glance), None, probe.digest)

    folder = posixpath.join(glance.folder, workspace) if workspace else workspace_at(glance)
    config = config_behind(
        way, {"allowed": allowed, "egress": _egress(glance, allowed)}, workspace=folder
    )
    facts, _ = gather(sandbox, config.protecting([("--probe", probe.path), *protected]))
    return concluded(facts, None, sandbox.probe.digest)


def _egress(glance: Glance, allowed: Sequence[str]) -> Egress:
    if glance.has_proxy:
        return "proxy"
    return "filter" if glance.has_route or allowed else "none"
