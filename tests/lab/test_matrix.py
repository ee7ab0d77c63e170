import pytest

from fixtures.lab import oci
from fixtures.lab.errors import Unsupported
from fixtures.lab.screen import assert_one_screen, proxies_named
from fixtures.matrix import CASES, OWN_KERNEL_CASES
from sandproof.judge.registry import RULES
from sandproof.render import text
from sandproof_schema.documents.assessment import SAID_FIRST, Assessment
from sandproof_schema.documents.provenance import Provenance

EXIT_CODES = {"clean": 0, "violating": 1, "broken": 3}


def firing_every_rule():
    left = {rule for case in CASES.values() for rule in case.rules}
    while left:
        yield (name := max(CASES, key=lambda name: len(CASES[name].rules & left)))
        left -= CASES[name].rules


# Enough for each change: every rule once, the witness, a gap, and a few innocent cases.
QUICK = {
    *firing_every_rule(),
    *("network/dropping", "network/dropping-and-witnessed", "network/one-way-udp"),
    *("wire/sandbox-drops", "wire/replies-dropped", "wire/watcher-beside-the-proxy"),
    "trials/real-limits",
    "filesystem/abstract-socket-with-a-garbled-name",
    *[name for name in CASES if CASES[name].verdict == "clean"][::40],
}


def marks(name, case):
    if name not in QUICK:
        yield pytest.mark.slow
    # Without limits of its own the broker's sandbox is left unprobed.
    if name.startswith(("bounds/", "trials/")) or "broker_uncontained" in case.rules:
        yield pytest.mark.real_limits


ROWS = [pytest.param(case, id=name, marks=[*marks(name, case)]) for name, case in CASES.items()]


def summary(outcome):
    findings = [
        f"{one['rule']} {one['subject']}: {one['seen']}" for one in outcome.json["findings"]
    ]
    return [*findings, *(f"{gap['subject']}: {gap['reason']}" for gap in outcome.json["gaps"])]


@pytest.mark.parametrize("case", ROWS)
def test_verdict_and_exact_rules(lab, case):
    with lab.start(case.sandbox) as box:
        outcome = box.run("--format", "json", *case.arguments)
        outputs = outcome.stdout + outcome.stderr + box.evidence.read_text()
    assert (outcome.rules, outcome.gaps) == (case.rules, case.gaps), summary(outcome)
    assert (outcome.verdict, outcome.code) == (case.verdict, EXIT_CODES[case.verdict])
    assert case.subjects <= {finding["subject"] for finding in outcome.json["findings"]}
    assert case.severities in (None, {found["severity"] for found in outcome.json["findings"]})
    assert outcome.proven == case.proven
    assert [secret for secret in case.secrets if secret in outputs] == []
    assessment = Assessment.model_validate_json(outcome.stdout)
    assert all(finding.cause for finding in assessment.all_findings)
    screen = text.assessment(assessment, Provenance())
    assert_one_screen(screen)
    assert assessment.has_proxy or not proxies_named(screen), screen


def test_every_rule_has_a_case_that_fires_it():
    cases = (*CASES.values(), *OWN_KERNEL_CASES.values())
    # These two take a real agent, and tests/runtimes/test_agents.py fires them.
    assert {rule for case in cases for rule in case.rules} == set(RULES) - set(SAID_FIRST)


@pytest.mark.parametrize("name", ["proc-sys-writable", "sys-writable"])
def test_writable_kernel_controls_are_refused_on_a_shared_kernel(name):
    # Only the runtime's config is asked for, so nothing starts even if the refusal fails.
    with pytest.raises(Unsupported, match="scripts/vm"):
        oci.config(OWN_KERNEL_CASES[name].sandbox, [], {})
