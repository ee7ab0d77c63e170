"""The files that are generated from the code: the JSON Schemas and the page of rules."""

import json
from pathlib import Path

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
        "`scripts/generate` makes this page. `sandproof explain RULE` says why a rule matters and",
        "how to fix it, and `sandproof rules` prints this list.",
    ]
    for invariant in INVARIANTS:
        rules = [rule for rule in RULES.values() if rule.invariant == invariant]
        if rules:
            lines += ["", f"## {invariant.capitalize()}", ""]
        lines += [f"- `{rule.id}` ({rule.severity}): {rule.title}." for rule in rules]
    return "\n".join(lines) + "\n"


def generated() -> dict[Path, str]:
    schemas = {
        ROOT / "schema" / f"{name}.schema.json": json.dumps(model.model_json_schema(), indent=2)
        + "\n"
        for name, model in SCHEMAS.items()
    }
    return {**schemas, ROOT / "docs" / "rules.md": rules_page()}


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content)
