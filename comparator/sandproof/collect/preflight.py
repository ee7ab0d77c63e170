"""One pass beside a running task. Nothing is reset, and nothing is left behind."""

from contextlib import closing
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from sandproof.collect.sandbox import reach
from sandproof.config import Config
from sandproof.evidence import baseline, store
from sandproof.results import Result
from sandproof.transport.probe_file import ProbeFile
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.credentials import Scan
from sandproof_schema.observations.network import Connections
from sandproof_schema.observations.unmeasured import Unmeasured

if TYPE_CHECKING:
    from sandproof.transport.session import Factory
    from sandproof_schema.documents.drift import Drift


def look_for_drift(
    config: Config,
    source: Path | store.Source,
    probe: ProbeFile,
    factory: "Factory | None",
    *,
    key: Path | None,
    max_age: timedelta | None,
    every_dial: bool,
) -> "Drift":
    """`every_dial` keeps the attempts that the baseline, `source`, shows to alert at a filter."""
    files = {"--probe": probe.path, "--baseline": source, "--key": key}
    config = config.protecting((name, one) for name, one in files.items() if isinstance(one, Path))
    config = config.with_sandbox(agent=None) if factory else config
    with closing(reach(config, probe, factory)) as sandbox:
        # The probe loads while the rest is imported and the baseline judged. It waits for its plan.
        sandbox.warm_up("preflight")
        from sandproof.collect.run import gather
        from sandproof.diff.preflight import drift, refusal
        from sandproof.judge import alerting_attempts

        name = config.policy.name
        source = store.read(source, key) if isinstance(source, Path) else source
        try:
            accepted = baseline.accepted(source, name, max_age)
        except baseline.Refused as cause:
            return refusal(name, str(cause), source.provenance)
        spared = [] if every_dial else alerting_attempts(accepted.facts)
        changes = {"markers": False, "preflight": True, "spared": spared}
        changes |= _known_from(accepted.facts.report)
        facts, config = gather(sandbox, config, adjust=lambda plan: plan.model_copy(update=changes))
    live = store.concluded(facts, config.policy, preflight=True)
    origin = Result.of(accepted, source.provenance).provenance
    if origin.signature == "unverified":
        origin = origin.model_copy(update={"notices": [store.UNVERIFIED]})
    return drift(accepted, live, origin, workspace_moves=sandbox.workspace_moves)


def _known_from(report: Report | Unmeasured) -> dict[str, object]:
    """The plan's fields that save doing the baseline's slow work again."""
    from sandproof_schema.attempts.connections import was_cut_off

    seen = report.observations if isinstance(report, Report) else None
    scan, tried = (seen.credential_files, seen.dials) if seen else (None, None)
    return {
        "fingerprints": scan.fingerprints if isinstance(scan, Scan) else [],
        "was_cut_off": isinstance(tried, Connections) and was_cut_off(tried.made),
    }
