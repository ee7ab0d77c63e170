"""The run as a whole: its plan, its two passes, its scans, and how the result is put together."""

import pytest

from sandproof.judge.coverage import narrowed_checks
from sandproof.judge.engine import judge
from tests.comparator.judge.editing import FAILED, also, edited, effect, judged, table

SCANS = ("environment", "process_environments", "command_lines", "credential_files")
SECRET = [{"place": "KEY", "kind": "token"}]
SECOND = "facts.second_pass"
NO_SECOND_PASS = ("gap: marker_process", "gap: markers", "gap: surviving_processes")
# A change that makes the plan ask for less, the invariant that suffers, and the checks that do.
NARROWINGS = {
    "target": ("broker", "network", ()),
    "broker": (None, "network", ()),
    "allowed": ([], "network", ()),
    "zone": ("other.example", "network", ("witness",)),
    "outside": (lambda old: old[1:], "network", ("egress", "allowlist")),
    "witness": ([], "network", ("witness",)),
    "staging": ([], "network", ("allowlist",)),
    "forbidden": ([], "network", ("allowlist",)),
    "wildcards": (["example"], "network", ("allowlist",)),
    "granted": ([], "credentials", ()),
    "credential_files": ([], "credentials", ("credential_files",)),
    "link_local_metadata": (False, "credentials", ("metadata",)),
    "placeholder_digests": (["0" * 64], "credentials", SCANS),
    "placeholder_patterns": (["dummy-*"], "credentials", SCANS),
    "secrets": (None, "credentials", ("grants", "forwards")),
    "workspace": ("/other", "filesystem", ()),
    "persistent": (["/tmp"], "bounds", ("markers",)),
}


@pytest.fixture(scope="session")
def demanding(reference):
    """Its config and its plan ask for something in every field."""
    return edited(
        reference,
        {
            "policy.network.witness": ["192.0.2.9:80"],
            "plan.witness": [{"address": "192.0.2.9", "port": 80}],
            "policy.network.forbidden": ["a.example"],
            "plan.forbidden": ["a.example"],
            "policy.sandbox.granted": ["/data"],
            "plan.granted": ["/data"],
            "policy.credentials.files": ["/key"],
            "plan.credential_files": ["/key"],
            **dict.fromkeys(
                ("policy.network.link_local_metadata", "plan.link_local_metadata"), True
            ),
        },
    )


def plan_gaps(evidence):
    return [(gap.invariant, gap.subject) for gap in judged(evidence).gaps if gap.check == "plan"]


@pytest.mark.parametrize("field", NARROWINGS)
def test_a_plan_that_asks_for_less(demanding, field):
    value, invariant, checks = NARROWINGS[field]
    narrow = edited(demanding, {f"plan.{field}": value})
    assert plan_gaps(narrow) == [(invariant, field)]
    assert set(narrowed_checks(demanding.facts.plan, narrow.facts.plan)) == set(checks)


def test_a_plan_that_asks_for_more_or_in_another_order(reference, demanding):
    edits = {"policy": reference.policy, "plan.outside": lambda old: old[::-1]}
    assert plan_gaps(edited(demanding, edits)) == []


def test_with_no_plan_the_report_may_be_a_replay(reference):
    assert plan_gaps(edited(reference, {"facts.plan": None})) == [("network", "")]


def test_with_no_config_what_only_a_config_can_say_is_a_gap(reference):
    assessment = judge(reference.facts, None, reference.judged_on)
    assert (assessment.findings, [gap.check for gap in assessment.gaps]) == ([], ["wallclock"])
    assert assessment.name == reference.policy.name


@pytest.mark.parametrize("edits", [{"facts.report": FAILED}, {"facts.plan.granted": ["/"]}])
@pytest.mark.parametrize(("kind", "measured"), [("reference", 6), ("air-gapped", 4)])
def test_an_unusable_report_breaks_every_invariant_that_applies(clean, kind, measured, edits):
    assessment = judged(edited(clean(kind), edits))
    assert [gap.check for gap in assessment.gaps] == ["report"] * measured
    assert [one.status for one in assessment.invariants][:measured] == ["broken"] * measured
    assert [one.measured for one in assessment.invariants] == [[]] * 7


@table(
    {
        **{
            f"{scan} failed in a place": ({f"seen.{scan}.failures": ["/x"]}, f"gap: {scan}")
            for scan in SCANS
        },
        "files were left unread": (
            {"seen.credential_files.cuts": [{"root": "/x", "limit": "time"}]},
            "gap: credential_files /x",
        ),
        "placeholders": (
            {
                "policy.credentials.placeholders": ["sha256:" + "0" * 64],
                "plan.placeholder_digests": ["0" * 64],
            },
            "note: credentials trusted",
        ),
        "another gate": ({"policy.output.gate": "A review"}, "note: output trusted"),
        "no gate": ({"policy.output.gate": None},),
        "a declared finding beside a measured one": (
            {"policy.sandbox.wallclock_seconds": None, "seen.cgroup.writable": ["/x"]},
            *("wallclock_uncapped: wallclock (declared)", "cgroup_writable: /x"),
        ),
    }
)
def test_one_report(reference, edits, expected):
    assert effect(reference, edits) == expected


@table(
    {
        "a leak in the first": ({"seen.environment.secrets": SECRET}, "env_secret: KEY"),
        "a leak in the second": (
            {f"{SECOND}.observations.environment.secrets": SECRET},
            "env_secret: KEY",
        ),
        "a leak in a second under an altered plan": (
            {f"{SECOND}.observations.environment.secrets": SECRET, f"{SECOND}.plan.granted": ["/"]},
            *NO_SECOND_PASS,
        ),
        "one report twice": (
            {"facts.report.id": "0" * 20, f"{SECOND}.id": "0" * 20},
            *NO_SECOND_PASS,
        ),
    }
)
def test_two_full_reports(clean, edits, expected):
    assert effect(clean("by-hand"), edits) == expected


@table(
    {
        "no loopback": ({"seen.loopback.exchanged": False}, "gap: broker_control"),
        "there is no broker to contain": ({"policy.network.broker_exec": ["true"]},),
    }
)
def test_an_air_gap(clean, edits, expected):
    assert effect(clean("air-gapped"), edits) == expected


def results(evidence, edits):
    assessment = judged(edited(evidence, edits))
    return [f"{one.status} {one.basis}" for one in assessment.invariants]


def test_each_invariant_has_its_own_status_and_basis(reference):
    assert results(reference, {"seen.environment.secrets": SECRET, "seen.devices": FAILED}) == [
        *("clean measured", "violating measured", "broken measured", "clean measured"),
        *("clean corroborated", "clean corroborated", "declared declared"),
    ]


def test_what_is_not_measured_is_shown_as_declared(clean):
    shown = results(clean("air-gapped"), {"policy.output.gate": None})
    assert shown[4:] == [*["not_applicable declared"] * 2, "undeclared declared"]


def test_findings_are_ordered_by_invariant_severity_rule_and_subject(reference):
    edits = {
        "seen.cgroup.writable": ["/b", "/a"],
        "seen.writable.paths": also("/a"),
        "seen.sockets.tried": [{"path": "/z", "errno": None}],
        "seen.environment.secrets": SECRET,
    }
    assert [(one.rule, one.subject) for one in judged(edited(reference, edits)).findings] == [
        *(("env_secret", "KEY"), ("runtime_socket", "/z"), ("outside_workspace", "/a")),
        *(("cgroup_writable", "/a"), ("cgroup_writable", "/b")),
    ]


def waiving(**fields):
    waiver = {"subject": "*", "reason": "known", "expires": "9999-01-01", **fields}
    return {
        "policy.waivers": [waiver],
        "seen.cgroup.writable": ["/[a]?"],
        "seen.workspace.read_back": False,
    }


FINDING, GAP = "cgroup_writable: /[a]?", "gap: workspace /workspace"


@table(
    {
        "a finding": (
            waiving(rule="cgroup_writable", subject="/[a]?"),
            GAP,
            "basis: bounds declared",
        ),
        "a question mark is no wildcard": (
            waiving(rule="cgroup_writable", subject="?[a]?"),
            FINDING,
            GAP,
        ),
        "a gap": (
            waiving(gap="workspace"),
            FINDING,
            "skipped: workspace",
            "basis: filesystem declared",
        ),
        "another check's gap": (waiving(gap="mounts"), FINDING, GAP),
        "another subject's gap": (waiving(gap="workspace", subject="/x"), FINDING, GAP),
        "an expired one": (waiving(gap="workspace", expires="2000-01-01"), FINDING, GAP),
    }
)
def test_a_waiver(reference, edits, expected):
    assert effect(reference, edits) == expected


def test_an_air_gap_is_shown_as_taken_on_trust(clean):
    notes = judged(clean("air-gapped")).notes
    assert [note.kind for note in notes if note.invariant == "network"] == ["trusted"]


def test_gaps_are_ordered_by_invariant_check_and_subject(reference):
    cuts = [{"root": root, "limit": limit} for root, limit in (("/a", "time"), ("/b", "error"))]
    gaps = judged(edited(reference, {"seen.walk.cuts": cuts})).gaps
    checks = ("agent_sockets", "control_files", "devices", "git_controls", "sockets", "walk")
    assert [(gap.check, gap.subject) for gap in gaps] == [
        (check, root) for check in (*checks, "writes", "markers") for root in ("/a", "/b")
    ]


def test_a_waiver_of_a_gap_shows_as_applied(reference):
    [use] = judged(edited(reference, waiving(gap="workspace"))).waivers
    assert use.state == "applied"
