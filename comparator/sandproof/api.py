"""The Python API. The commands of the same names are thin layers over it."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from sandproof import documents, stored
from sandproof.config import load_config
from sandproof.outcomes import Comparison, Result
from sandproof_schema.errors import UsageError
from sandproof_schema.evidence import Evidence
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.plan import Plan
from sandproof_schema.report import Report

__all__ = ["Comparison", "Result", "check", "diff", "run"]

File = str | os.PathLike[str]


def run(
    config: File = "sandproof.toml",
    *,
    probe: File | None = None,
    labels: Mapping[str, str] | None = None,
    progress: Callable[[str], None] = lambda message: None,
    prove_limits: bool = False,
) -> Result:
    """Probe a sandbox and judge it. This raises real alerts, and resets the sandbox.

    `prove_limits` pushes past each small ceiling, which can kill the sandbox.
    """
    from sandproof import gathering

    settings = load_config(Path(config))
    evidence = gathering.run(settings, _path(probe), progress, prove_limits=prove_limits)
    return Result.of(evidence).labelled(labels or {})


def check(
    file: File,
    *,
    config: File | None = None,
    plan: File | None = None,
    previous: File | None = None,
    key: File | None = None,
    labels: Mapping[str, str] | None = None,
) -> Result:
    """Judge evidence again, offline, or judge a report. A bad file is `broken`, not an error.

    For a report, the config's logs are read and its witness is asked.
    """
    source = stored.read(Path(file), _path(key))
    return check_source(source, _path(config), _path(plan), _path(previous)).labelled(labels or {})


def check_source(
    source: stored.Source, config: Path | None, plan: Path | None, previous: Path | None
) -> Result:
    settings = load_config(config) if config else None
    if isinstance(source.document, Evidence):
        if plan or previous:
            raise UsageError("evidence holds its own plan and both passes; give neither")
        return stored.judged(source, settings.policy if settings else None)

    from sandproof import gathering

    given_plan = documents.load(plan, Plan) if plan else None
    if isinstance(given_plan, Unmeasured):
        raise UsageError(given_plan.unmeasured)
    first_pass = documents.load(previous, Report) if previous else None
    evidence = gathering.assemble(settings, given_plan, source.document, first_pass)
    return Result.of(evidence, source.provenance)


def diff(
    old: File | Result, new: File | Result, *, config: File | None = None, key: File | None = None
) -> Comparison:
    """Compare two runs, offline. With `config`, both are judged under its policy."""
    from sandproof.diffing.compare import compare

    policy = load_config(Path(config)).policy if config else None

    def judged(side: File | Result) -> Result:
        if isinstance(side, Result):
            return stored.judged(stored.Source(side.evidence, side.provenance), policy)
        return stored.judged(stored.read(Path(side), _path(key)), policy)

    return Comparison(compare(judged(old), judged(new)))


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)
