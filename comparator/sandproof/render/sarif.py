"""SARIF 2.1.0 as GitHub code scanning accepts it: one run for each sandbox."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import quote

from sandproof.judge import RULES, Rule
from sandproof.render import names, wording
from sandproof_schema import __version__
from sandproof_schema.documents.assessment import Assessment, Finding, Gap
from sandproof_schema.documents.provenance import Provenance
from sandproof_schema.support.inert import inert_json

_Object = dict[str, object]

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
# GitHub shows no result without a location, and the config is what describes the sandbox.
_LOCATION = {
    "physicalLocation": {
        "artifactLocation": {"uri": "sandproof.toml"},
        "region": {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 2},
    }
}
_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
_SCORES = {"critical": "9.5", "high": "8.0", "medium": "5.5", "low": "2.0"}
# In a message, brackets make links and braces make placeholders.
_ESCAPES = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})


class _Kind(NamedTuple):
    id: str
    level: str
    title: str
    explanation: str
    help: str


_GAP = _Kind(
    "gap",
    "error",
    "A check could not be measured",
    "A control failed, or a check erred or is missing. The run does not show that the sandbox "
    "holds.",
    "Take the step that the message names, and run again.",
)
# A rule of its own, because GitHub ignores suppressions and ranks an alert by its rule.
_WAIVED = _Kind(
    "waived",
    "note",
    "A finding or a gap is waived",
    "It is still there. A waiver in the config keeps it out of the verdict for a time.",
    "Fix it before the waiver expires.",
)
_IDLE_WAIVERS = {
    "expired": _Kind(
        "waiver_expired",
        "warning",
        "A waiver has expired",
        "Whatever the waiver covered counts towards the verdict again.",
        "Fix what it covered and remove it, or renew it.",
    ),
    "unused": _Kind(
        "waiver_unused",
        "note",
        "A waiver matches nothing",
        "Left in place, it would excuse the same problem if that came back.",
        "Remove the waiver, or correct its subject.",
    ),
}
_NOTICE = _Kind(
    "notice",
    "note",
    "A notice about this judging",
    "Something about the evidence or its judging bears on how to read the verdict.",
    "Read the message.",
)


class _Result(NamedTuple):
    rule: str
    level: str
    # What stays the same from run to run.
    identity: tuple[str, ...]
    message: str


def assessment(assessment: Assessment, provenance: Provenance) -> str:
    return combined([(assessment, provenance)])


def combined(results: Sequence[tuple[Assessment, Provenance]]) -> str:
    named = zip(names.of_sandboxes(results), results, strict=True)
    runs = [_run(name, *result) for name, result in named]
    log = {"$schema": _SCHEMA, "version": "2.1.0", "runs": runs}
    return inert_json(json.dumps(log, indent=2)) + "\n"


def _run(name: str, assessment: Assessment, provenance: Provenance) -> _Object:
    results = [*_problems(assessment), *_waivers(assessment)]
    results += [_Result(_NOTICE.id, _NOTICE.level, (text,), text) for text in provenance.notices]
    identities = names.unique(json.dumps([name, one.rule, *one.identity]) for one in results)
    kinds = (_GAP, _WAIVED, *_IDLE_WAIVERS.values(), _NOTICE)
    rules = [*map(_security_rule, RULES.values()), *map(_rule, kinds)]
    return {
        "tool": {"driver": {"name": "sandproof", "version": __version__, "rules": rules}},
        # All before the last slash is the category, and an upload replaces its category's alerts.
        "automationDetails": {"id": f"sandproof/{quote(name, safe='')}/"},
        "results": [
            {
                "ruleId": result.rule,
                "level": result.level,
                "message": _message(f"{name}: {result.message}"),
                "locations": [_LOCATION],
                "partialFingerprints": {
                    "primaryLocationLineHash": hashlib.sha256(identity.encode()).hexdigest()
                },
            }
            for result, identity in zip(results, identities, strict=True)
        ],
        "properties": {
            "verdict": assessment.verdict,
            "tally": wording.tally(assessment),
            "signature": wording.signature(provenance),
        },
    }


def _problems(assessment: Assessment) -> Iterator[_Result]:
    for finding in assessment.findings:
        level = _LEVELS[finding.severity]
        yield _Result(finding.rule, level, _identity(finding), wording.detail(finding))
    for gap in assessment.gaps:
        message = f"gap in {gap.invariant} ({gap.check}): {wording.detail(gap)}. Next: {gap.step}"
        yield _Result(_GAP.id, _GAP.level, _identity(gap), message)


def _waivers(assessment: Assessment) -> Iterator[_Result]:
    for waiver in assessment.waivers:
        summary = wording.waiver_summary(waiver)
        for item in wording.covered(waiver):
            message = f"{wording.detail(item)}. Waiver of {summary}"
            yield _Result(_WAIVED.id, _WAIVED.level, _identity(item), message)
        if kind := _IDLE_WAIVERS.get(waiver.state):
            target = wording.waiver_target(waiver)
            yield _Result(kind.id, kind.level, (target,), f"waiver of {summary}")


def _identity(item: Finding | Gap) -> tuple[str, ...]:
    return item.invariant, item.rule if isinstance(item, Finding) else item.check, item.subject


def _security_rule(rule: Rule) -> _Object:
    kind = _Kind(rule.id, _LEVELS[rule.severity], rule.title, rule.explanation, rule.fix)
    properties = {"tags": ["security", rule.invariant], "security-severity": _SCORES[rule.severity]}
    return {**_rule(kind), "properties": properties}


def _rule(kind: _Kind) -> _Object:
    return {
        "id": kind.id,
        "shortDescription": _message(kind.title),
        "fullDescription": _message(kind.explanation),
        "help": _message(kind.help),
        "defaultConfiguration": {"level": kind.level},
    }


def _message(text: str) -> _Object:
    return {"text": text.translate(_ESCAPES)}
