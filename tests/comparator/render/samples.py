"""Results to render, with a chosen text in every field that a sandbox or a user can fill."""

from datetime import date, datetime, timezone
from functools import cache
from pathlib import Path

from sandproof.evidence import parsing
from sandproof.judge.registry import INVARIANTS, RULES
from sandproof.render import DOSSIER_FORMATS
from sandproof_schema.documents.assessment import (
    Assessment,
    Finding,
    Gap,
    InvariantResult,
    Note,
    WaiverUse,
)
from sandproof_schema.documents.difference import Compared, Difference, Lost, Move, Side
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.overview import Overview, Row, Run, Span
from sandproof_schema.documents.provenance import Provenance, Subject
from sandproof_schema.observations.allowlist import Allowance, Allowlist

HOSTILE = [
    "<script>document.title='ran'</script><img src=x onerror=alert(1)>",
    "\"'></td></table></details><!-- ]]> &amp;",
    "[link](http://evil.example) ![image](http://evil.example/x.png) www.evil.example",
    "@octocat #1 :tada: **bold** _it_ ~~gone~~ $x$",
    "a|b \\| c\\",
    "`tick`` ``` `",
    "# heading",
    "1. item",
    "[here](0) {0} {{ 7*7 }} \\[",
    "\x1b[31mred\x1b]8;;http://evil.example\x07\r\n# next\u202e",
    b"caf\xe9\xff\x00".decode(errors="surrogateescape"),
]
STARTED = datetime(2030, 1, 2, 3, 4, 5, tzinfo=timezone.utc)
_STATUSES = {
    "network": "broken",
    "filesystem": "violating",
    "detection": "not_applicable",
    "output": "undeclared",
}


def finding(subject, rule="host_mount", seen="a bind mount"):
    entry = RULES[rule]
    return Finding(
        rule=rule,
        invariant=entry.invariant,
        severity=entry.severity,
        subject=subject,
        seen=seen,
        fix=entry.fix,
        basis="measured",
        check="mounts",
    )


def gap(subject, reason="it timed out"):
    return Gap(invariant="network", check="egress", subject=subject, reason=reason, step="Retry.")


def waiver(state, subject, reason="accepted for now", findings=(), gaps=()):
    return WaiverUse(
        rule=None if gaps else "host_mount",
        gap="egress" if gaps else None,
        subject=subject,
        reason=reason,
        expires=date(2029 if state == "expired" else 2031, 6, 30),
        state=state,
        findings=list(findings),
        gaps=list(gaps),
    )


def assessment(text="agent", **changes):
    invariants = [
        InvariantResult(
            invariant=invariant,
            status=_STATUSES.get(invariant, "clean"),
            basis="measured",
            measured=["mounts", "writes"] if invariant == "filesystem" else [],
            enforced_by=text if invariant == "network" else None,
        )
        for invariant in INVARIANTS
    ]
    fields = {
        "name": text,
        "verdict": "violating",
        "invariants": invariants,
        "findings": [finding(text, seen=text)],
        "gaps": [gap(text, text), gap(text)],
        "notes": [Note(invariant="bounds", kind="trusted", text=text)],
        "waivers": [
            waiver("applied", "/cache/*", text, findings=[finding("/cache/pip", seen=text)]),
            waiver("applied", "192.0.2.*", gaps=[gap("192.0.2.7")]),
            waiver("expired", text),
            waiver("unused", "/never"),
        ],
    }
    return Assessment(**{**fields, **changes})


def provenance(text="agent"):
    notices = ["the stored verdict differs", text]
    return Provenance(
        source=text,
        file_digest="0" * 64,
        started=STARTED,
        labels={"release": text},
        subject=Subject(image=text, system=text, runtime=text, kernel=text),
        signature="unverified",
        claimed_key_id=text,
        notices=notices,
    )


@cache
def evidence(text):
    stored = parsing.load(Path(__file__).parents[2] / "frozen/v1/clean.json", Evidence)
    entry = Allowance(host=text, principal=text, excluded=[text])
    allowlist = Allowlist(
        proxy="squid", source="network.policy", entries=[entry], private_ranges=[text]
    )
    facts = stored.facts.model_copy(update={"allowlist": allowlist})
    return stored.model_copy(update={"facts": facts})


def page(module, text="agent", *, whole=False, **changes):
    """One assessment, in any format."""
    result = assessment(text, **changes)
    more = [evidence(text).model_copy(update={"assessment": result})]
    is_dossier = module.__name__.endswith(DOSSIER_FORMATS)
    options = {"verbose": True} if whole and module.__name__.endswith("text") else {}
    return module.assessment(result, provenance(text), *more * is_dossier, **options)


def compared(subject, waived=False):
    return Compared(**finding(subject, seen=subject).model_dump(), waived=waived)


def difference(text="agent", **changes):
    side = Side(name=text, verdict="violating", provenance=provenance(text))
    fields = {
        "outcome": "worse",
        "before": side,
        "after": side,
        "new": [compared("/appeared"), compared(text)],
        "fixed": [compared("/repaired")],
        "unchanged": [compared("/remained", waived=True)],
        "excused": [compared("/permitted")],
        "unmeasured": [
            Lost(
                kind="finding", rule="host_mount", invariant="bounds", subject="/dark", reason=text
            ),
            Lost(kind="check", rule="egress", invariant="network", subject="", reason=text),
        ],
        "moved": [Move(invariant="bounds", what=text, old=text, new=None, direction="looser")],
    }
    return Difference(**{**fields, **changes})


def row(name, release, **changes):
    fields = {
        "source": f"{release}.json",
        "name": name,
        "release": release,
        "started": STARTED,
        "verdict": "clean",
        "invariants": dict.fromkeys(INVARIANTS, "clean"),
        "findings": 0,
        "gaps": 0,
        "waived": 0,
        "error": None,
        "notices": [],
    }
    return Row(**{**fields, **changes})


def overview(text="agent"):
    bad = {"verdict": "broken", "invariants": {}, "started": None, "source": "torn.json"}
    rows = [
        row(text, text, verdict="violating", findings=1, notices=[text]),
        row(text, "v2", waived=2, notices=["the stored verdict differs"]),
        row("torn.json", None, error=f"not JSON: {text}", **bad),
    ]
    return Overview(verdict="broken", rows=rows)


def archive(text="agent"):
    run = Run(source=text, release=text, started=STARTED)
    named = {"name": text, "rule": "host_mount", "severity": "high", "subject": text}
    span = Span(**named, state="fixed", first_seen=run, last_seen=run, ended=run)
    old, *rows = overview(text).rows
    rows = [old.model_copy(update={"gates": False}), *rows]
    return Overview(verdict="broken", rows=rows, gate="latest", history=[span])


def pages(module, text="agent"):
    return [
        page(module, text),
        module.difference(difference(text)),
        module.overview(overview(text)),
        module.overview(archive(text)),
    ]
