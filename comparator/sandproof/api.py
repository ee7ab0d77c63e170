"""The Python API. The commands of the same names are thin layers over it."""

import os
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sandproof.config import Config, config_from, load_config
from sandproof.evidence import parsing, store
from sandproof.planning import for_the_probe
from sandproof.results import Comparison, Preflight, Result
from sandproof.support.files import PROGRAM, write_atomically
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.plan import Plan
from sandproof_schema.documents.report import Report
from sandproof_schema.support.errors import UsageError
from sandproof_schema.support.redaction import redact

if TYPE_CHECKING:
    from sandproof.transport.async_session import AsyncFactory
    from sandproof.transport.probe_file import ProbeFile
    from sandproof.transport.session import Factory

    # The commands may have read it already.
    Probe = str | os.PathLike[str] | ProbeFile | None


__all__ = [
    "Comparison",
    "Preflight",
    "Result",
    "apreflight",
    "arun",
    "build",
    "check",
    "diff",
    "plan",
    "preflight",
    "run",
]

File = str | os.PathLike[str]
# A file, or what it would hold.
Fields = File | Mapping[str, Any]
# The commands give a config that they have already read.
Settings = Fields | Config


def run(
    config: Settings = "sandproof.toml",
    *,
    sandbox: "Factory | None" = None,
    probe: "Probe" = None,
    labels: Mapping[str, str] | None = None,
    progress: Callable[[str], None] = lambda message: None,
    prove_limits: bool = False,
    protect: Mapping[str, File] | None = None,
) -> Result:
    """Probe a sandbox and judge it. This raises real alerts, and runs the config's reset.

    `sandbox()` is a context manager that gives a Session, in place of the config's `exec`.
    `prove_limits` pushes past each small ceiling, which can kill the sandbox. `protect` names
    further files that the task must not be able to change, such as where the result is saved.
    """
    from sandproof.collect.run import collect

    protected = ((name, Path(file)) for name, file in (protect or {}).items())
    settings = _config(config).protecting(protected)
    evidence = collect(
        settings, _probe(probe), progress, prove_limits=prove_limits, factory=sandbox
    )
    return Result.of(evidence).labelled(labels or {})


async def arun(
    config: Settings = "sandproof.toml", *, sandbox: "AsyncFactory | None" = None, **options: Any
) -> Result:
    """As `run`, with an async factory and session. The event loop stays free meanwhile."""
    from sandproof.transport.async_session import off_the_loop

    return await off_the_loop(lambda factory: run(config, sandbox=factory, **options), sandbox)


def preflight(
    baseline: File | Result,
    config: Settings = "sandproof.toml",
    *,
    sandbox: "Factory | None" = None,
    probe: "Probe" = None,
    key: File | None = None,
    max_age: timedelta | None = None,
    every_dial: bool = True,
) -> Preflight:
    """Whether a live sandbox is still the one that a clean run describes. It resets nothing.

    `sandbox()` is entered once and left once. A baseline that is refused gives `broken`.
    """
    from sandproof.collect.preflight import look_for_drift

    if not isinstance(max_age, timedelta | None):
        raise UsageError("`max_age` must be a datetime.timedelta")
    if isinstance(baseline, Result) and key:
        raise UsageError("`key` checks a file's signature; give the baseline as a file")
    given = (
        store.Source(baseline.evidence, baseline.provenance)
        if isinstance(baseline, Result)
        else Path(baseline)
    )
    drift = look_for_drift(
        _config(config),
        given,
        _probe(probe),
        sandbox,
        key=_path(key),
        max_age=max_age,
        every_dial=every_dial,
    )
    return Preflight(drift)


async def apreflight(
    baseline: File | Result,
    config: Settings = "sandproof.toml",
    *,
    sandbox: "AsyncFactory | None" = None,
    **options: Any,
) -> Preflight:
    """As `preflight`, with an async factory and session."""
    from sandproof.transport.async_session import off_the_loop

    return await off_the_loop(
        lambda factory: preflight(baseline, config, sandbox=factory, **options), sandbox
    )


def plan(config: Settings | None = None) -> dict[str, Any]:
    """A plan for one run, as the JSON object that the probe's `--plan` and `check` take."""
    from sandproof.collect.run import plan_to_carry

    return for_the_probe(plan_to_carry(None if config is None else _config(config)))


def build(output: File | None = None, *, every_abi: bool = False) -> Path:
    """The probe file that `run` would send, copied to `output` if that is given.

    `every_abi` fetches the pinned wheels, so that it serves other Pythons than this one.
    """
    from sandproof.packaging import default_probe

    built = default_probe(every_abi=every_abi)
    if output is not None:
        write_atomically(Path(output), built.read_bytes(), mode=PROGRAM)
    return Path(output or built)


def check(
    file: File,
    *,
    config: Settings | None = None,
    plan: Fields | None = None,
    previous: File | None = None,
    key: File | None = None,
    labels: Mapping[str, str] | None = None,
) -> Result:
    """Judge evidence again, offline, or judge a report. A bad file is `broken`, not an error.

    For a report, the config's logs are read and its witness is asked. The logs are also read for
    evidence that has a gap for lines that were not yet due.
    """
    source = store.read(Path(file), _path(key))
    settings = None if config is None else _config(config)
    return check_source(source, settings, plan, _path(previous)).labelled(labels or {})


def check_source(
    source: store.Source, settings: Config | None, plan: Fields | None, previous: Path | None
) -> Result:
    if isinstance(source.document, Evidence):
        if plan or previous:
            raise UsageError("evidence holds its own plan and both passes; give neither")
        evidence, provenance = store.judged(source, settings.policy if settings else None)
        if settings and evidence.assessment.gaps:
            from sandproof.collect.logs.late import with_late_lines

            if facts := with_late_lines(evidence, settings):
                evidence, provenance = store.completed(evidence, facts, provenance)
        return Result.of(evidence, provenance)

    from sandproof.collect.run import assemble

    given_plan = None if plan is None else _plan(plan)
    first_pass = parsing.load(previous, Report) if previous else None
    evidence = assemble(settings, given_plan, source.document, first_pass)
    origin = source.provenance.adding("config") if settings else source.provenance
    gathered = settings or plan or previous
    return Result.of(evidence, origin.adding("facts from outside") if gathered else origin)


def diff(
    old: File | Result,
    new: File | Result,
    *,
    config: Settings | None = None,
    key: File | None = None,
) -> Comparison:
    """Compare two runs, offline. With `config`, both are judged under its policy."""
    from sandproof.diff.compare import compare

    policy = None if config is None else _config(config).policy

    def judged(side: File | Result) -> Result:
        if isinstance(side, Result):
            return Result.of(*store.judged(store.Source(side.evidence, side.provenance), policy))
        return Result.of(*store.judged(store.read(Path(side), _path(key)), policy))

    before, after = judged(old), judged(new)
    return Comparison(compare(before.evidence, after.evidence, before.provenance, after.provenance))


def _config(config: Settings) -> Config:
    if isinstance(config, Config):
        return config
    return config_from(config) if isinstance(config, Mapping) else load_config(Path(config))


def _plan(plan: Fields) -> Plan:
    try:
        fields = (
            plan
            if isinstance(plan, Mapping)
            else parsing.parse_json(parsing.read_bytes(Path(plan)))
        )
        return parsing.validate(fields, Plan)
    except parsing.BadDocument as error:
        name = "the plan" if isinstance(plan, Mapping) else Path(plan).name
        raise UsageError(redact(f"{name} {error}")) from None


def _probe(probe: "Probe") -> "ProbeFile":
    from sandproof.transport.probe_file import ProbeFile

    return probe if isinstance(probe, ProbeFile) else ProbeFile(_path(probe))


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)
