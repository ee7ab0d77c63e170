"""One pass beside a running task. Nothing is reset, and nothing is left behind."""

from contextlib import closing
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sandproof.collect.sandbox import Sandbox, reach
from sandproof.config import Config
from sandproof.evidence import baseline, store
from sandproof.results import Result
from sandproof.support.background import in_background
from sandproof.transport.probe_file import ProbeFile
from sandproof_schema import REVISION, __version__
from sandproof_schema.documents.evidence import Evidence, Facts
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.support.errors import UsageError

if TYPE_CHECKING:
    from sandproof.transport.session import Factory
    from sandproof_schema.documents.drift import Drift


class Terms(NamedTuple):
    """The baseline, what it has to meet, and how it is used."""

    baseline: Path | store.Source
    key: Path | None
    max_age: timedelta | None
    # Also those that the baseline shows to raise an alert at a filter.
    every_dial: bool


def look_for_drift(
    config: Config, terms: Terms, probe_path: Path | None, factory: "Factory | None" = None
) -> "Drift":
    probe = ProbeFile(probe_path)
    if probe.release != __version__:
        raise UsageError(f"{probe.path} is another release's; `sandproof build` makes a new one")
    files = {"--probe": probe.path, "--baseline": terms.baseline, "--key": terms.key}
    config = config.protecting((name, one) for name, one in files.items() if isinstance(one, Path))
    with closing(reach(config, probe, factory)) as sandbox:
        # The probe loads while the rest is imported and the baseline judged. It waits for its plan.
        sandbox.warm_up()
        from sandproof.diff.drift import drift, refusal
        from sandproof.judge import alerting_dials

        source, name = terms.baseline, config.policy.name
        source = store.read(source, terms.key) if isinstance(source, Path) else source
        try:
            accepted = baseline.accepted(source, name, terms.max_age)
        except baseline.Refused as cause:
            return refusal(name, str(cause), source.provenance)
        moves = bool(factory) and "workspace" not in config.policy.sandbox.model_fields_set
        spared = [] if terms.every_dial else alerting_dials(accepted.facts)
        live = _one_pass(sandbox, config, spared, workspace_moves=moves)
    origin = Result.of(accepted, source.provenance).provenance
    if origin.signature == "unverified":
        origin = origin.model_copy(update={"notices": [store.UNVERIFIED]})
    return drift(accepted, live, origin, workspace_moves=moves)


def _one_pass(
    sandbox: Sandbox, config: Config, spared: list[str], *, workspace_moves: bool
) -> Evidence:
    from sandproof.collect.image import named_image
    from sandproof.collect.logs.reading import Logs
    from sandproof.collect.run import as_stored, begin, corroborate, workspace_at

    def judged(facts: Facts) -> Evidence:
        return store.concluded(facts, config.policy, preflight=True)

    if workspace_moves:
        if isinstance(glance := sandbox.glance(), Unmeasured):
            return judged(Facts(report=glance))
        config = config.with_sandbox(workspace=workspace_at(glance))
    plan = begin(config.policy, REVISION, config)
    plan = plan.model_copy(update={"markers": False, "preflight": True, "spared": spared})
    image = in_background(partial(named_image, config))
    logs = Logs(config)
    logs.mark()
    report, named = sandbox.first_pass(plan), image()
    facts = Facts(plan=as_stored(plan), report=sandbox.close() or report, image=named)
    if isinstance(facts.report, Report) and facts.report.plan == facts.plan:
        facts = corroborate(facts, facts.report, config, logs, waited=0)
    return judged(facts)
