"""The files that are generated from the code: the JSON Schemas, the rules and the outcomes."""

import json
from pathlib import Path

from sandproof.judge.network.outcomes import TABLE, Signals
from sandproof.judge.registry import INVARIANTS, RULES
from sandproof_schema.documents.assessment import Assessment
from sandproof_schema.documents.difference import Difference
from sandproof_schema.documents.drift import Drift
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.overview import Overview
from sandproof_schema.documents.plan import Plan
from sandproof_schema.documents.policy import Policy
from sandproof_schema.documents.report import Report
from sandproof_schema.protocols.logs import LogRecord

ROOT = Path(__file__).resolve().parent.parent
SCHEMAS = {
    "plan": Plan,
    "report": Report,
    "policy": Policy,
    "evidence": Evidence,
    "assessment": Assessment,
    "diff": Difference,
    "preflight": Drift,
    "overview": Overview,
    "log-record": LogRecord,
}


def rules_page() -> str:
    lines = [
        "# Rules",
        "",
        "Generated from the catalogue by `scripts/generate`. `sandproof explain RULE` prints an",
        "entry, and [Invariants](invariants.md) says what the rules cannot see. A result adds",
        "the fix [in its runtime's own terms](runtimes.md#causes-and-changes).",
    ]
    for invariant, statement in INVARIANTS.items():
        rules = [rule for rule in RULES.values() if rule.invariant == invariant]
        if rules:
            lines += ["", f"## {invariant}", "", statement]
        for rule in rules:
            lines += ["", f"### {rule.id}", "", f"**{rule.title}** ({rule.severity})."]
            lines += [rule.explanation, "", f"Fix: {rule.fix}"]
    return "\n".join(lines) + "\n"


def outcomes_page() -> str:
    lines = [
        "# Outcomes",
        "",
        "Generated from the judge's table by `scripts/generate`. The first row that fits an",
        "attempt's [signals](network.md#did-it-get-out) decides. An empty cell fits any value.",
        "",
        f"| {' | '.join(Signals._fields)} | Outcome | Because |",
        "|---" * (len(Signals._fields) + 2) + "|",
    ]
    for row in TABLE:
        cells = (", ".join(row.when.get(name, ())) for name in Signals._fields)
        lines.append(f"| {' | '.join(cells)} | **{row.outcome}** | {row.reason} |")
    return "\n".join(lines) + "\n"


def generated() -> dict[Path, str]:
    schemas = {
        ROOT / "schema" / f"{name}.schema.json": json.dumps(model.model_json_schema(), indent=2)
        + "\n"
        for name, model in SCHEMAS.items()
    }
    docs = ROOT / "docs"
    return {**schemas, docs / "rules.md": rules_page(), docs / "outcomes.md": outcomes_page()}


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content)
