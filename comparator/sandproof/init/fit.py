"""Looks at a sandbox once, and writes its config."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sandproof.collect.first_look import first_look
from sandproof.collect.run import Progress
from sandproof.config import WayIn
from sandproof.init import place
from sandproof.init.writing import config_text
from sandproof.judge import proposals
from sandproof.support.files import write_atomically
from sandproof.support.prefixes import Prefix, recognised
from sandproof_schema.documents.report import Report
from sandproof_schema.support.errors import SandproofError
from sandproof_schema.support.redaction import redact


class Fitted(NamedTuple):
    path: Path
    prefix: Prefix
    workspace: str
    egress: str


def fit(
    way: WayIn,
    wanted: Path,
    progress: Progress,
    *,
    may_move: bool,
    allowed: Sequence[str],
    workspace: str | None,
    probe_path: Path | None,
) -> Fitted:
    """With `may_move`, the config goes among the user's settings if the task can write `wanted`."""
    agent, words = (way, ()) if isinstance(way, str) else (None, way)
    prefix, here = Prefix(agent, is_fresh=True) if agent else recognised(words), Path.cwd()
    name = redact(
        prefix.target or f"{here.name}-{prefix.runtime}".removesuffix("-unknown") or "sandbox"
    )
    places = [wanted, place.folder_of_its_own(name) / wanted.name] if may_move else [wanted]
    evidence = first_look(
        way,
        progress,
        allowed=allowed,
        workspace=workspace,
        probe_path=probe_path,
        protected=place.watched(places),
    )
    facts = evidence.facts
    if not (isinstance(report := facts.report, Report) and report.plan == facts.plan):
        raise SandproofError(f"no config was written: {evidence.assessment.gaps[0].reason}")

    path, plan = place.first_safe(places, report), report.plan
    cwd = None if agent or path.absolute().parent == here else str(here)
    text = config_text(
        name=name,
        agent=agent,
        words=words,
        prefix=prefix,
        cwd=cwd,
        workspace=plan.workspace,
        egress=plan.egress,
        allowed=allowed,
        proposed=proposals(evidence),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    # The user's settings are often behind a link, and the look has shown it to be out of reach.
    write_atomically(path if path == wanted else path.parent.resolve() / path.name, text.encode())
    return Fitted(path, prefix, plan.workspace, plan.egress)
