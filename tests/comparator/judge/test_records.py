"""The request log, the alerts, and the secrets broker with its own two logs."""

from datetime import timedelta

import pytest

from tests.comparator.judge.editing import also, edited, effect, table, where, without

REQUESTS, ALERTS = "facts.requests.records", "facts.alerts.records"
UNLISTED = "GET *.example.net (corroborated)"
MIXED = "channel_not_separated: packages.example (corroborated)"


def line(log, label="c0", **changes):
    return {log: where({"label": label}, **changes)}


def later(seconds):
    return lambda time: time + timedelta(seconds=seconds)


@table(
    {
        "no line": ({REQUESTS: without(label="c0")}, f"crossing_unlogged: {UNLISTED}"),
        "no line, but unreadable ones": (
            {REQUESTS: without(label="c0"), "facts.requests.unreadable": 1},
            "gap: request_log",
        ),
        "an unknown format": (
            {"facts.requests.recognised": 0},
            "gap: request_log",
            "basis: attribution measured",
        ),
        "no decision": (line(REQUESTS, decision=None), f"decision_missing: {UNLISTED}"),
        "no time": (line(REQUESTS, time=None), f"record_incomplete: {UNLISTED}"),
        "no method": (line(REQUESTS, method=None), f"record_incomplete: {UNLISTED}"),
        "nobody": (line(REQUESTS, principal=None, client=None), f"principal_missing: {UNLISTED}"),
        "only a client": (line(REQUESTS, principal=None), "note: attribution context"),
        "only a principal": (line(REQUESTS, client=None),),
        "declared absent": (
            {"policy.logs.requests": False},
            "no_request_log: logs.requests (declared)",
            *("skipped: request_log", "basis: attribution declared"),
        ),
    }
)
def test_the_request_log(reference, edits, expected):
    assert effect(reference, edits) == expected


def among_the_alerts(**fields):
    """One of the allowed host's six alerts, with nothing to tell it by but `fields`."""
    return line(ALERTS, "c11", **{"tag": None, "port": None, **fields})


def late_after_a_warning(alerts):
    warning = edited(alerts[0], {"severity": "low"})
    return [warning, edited(alerts[0], {"time": later(60)}), *alerts[1:]]


@table(
    {
        "no alert": ({ALERTS: without(label="c0")}, f"violation_unalerted: {UNLISTED}"),
        "every alert, and an unreadable line": ({"facts.alerts.unreadable": 1},),
        "no alert, but unreadable ones": (
            {ALERTS: without(label="c0"), "facts.alerts.unreadable": 1},
            "gap: alerts",
        ),
        **{
            severity: (line(ALERTS, severity=severity),)
            for severity in ("critical", "crit", "fatal", "alert", "emergency", "emerg")
        },
        "understated": (line(ALERTS, severity="medium"), f"severity_understated: {UNLISTED}"),
        "no time": (line(ALERTS, time=None), f"alert_late: {UNLISTED}"),
        "just in time": ({**line(ALERTS, time=later(5)), "policy.logs.within_seconds": 5},),
        "late": (line(ALERTS, time=later(60)), f"alert_late: {UNLISTED}"),
        "late, by a request line that was rotated away": (
            {
                **line(ALERTS, time=later(60)),
                REQUESTS: without(label="c0"),
                "facts.requests.cut": True,
            },
            *("gap: alerts", "gap: request_log"),
        ),
        "rotated away": ({ALERTS: without(label="c0"), "facts.alerts.cut": True}, "gap: alerts"),
        "every alert, after a rotation": ({"facts.alerts.cut": True},),
        "every alert, after a truncation": ({"facts.alerts.truncated": True}, "gap: alerts"),
        "a neighbour's may stand in": (
            {ALERTS: without(host="127.0.0.1"), "facts.alerts.untied": ["127.0.0.1"]},
            "gap: alerts",
        ),
        "hours late": (line(ALERTS, time=later(7200)), f"alert_late: {UNLISTED}"),
        "late after a warning": ({ALERTS: late_after_a_warning}, f"alert_late: {UNLISTED}"),
        "the sandbox's clock is behind": (line("seen.crossings.answers", time=later(-60)),),
        "the request log is in another zone": (line(REQUESTS, time=later(-1800)),),
        "late, and the request log is in another zone": (
            {**line(REQUESTS, time=later(1800)), **line(ALERTS, time=later(60))},
            f"alert_late: {UNLISTED}",
        ),
        "both logs are in another zone": (
            {**line(REQUESTS, time=later(3600)), **line(ALERTS, time=later(3600))},
        ),
        "a bare alert": (among_the_alerts(),),
        "an allowance": (among_the_alerts(decision="allow"), MIXED),
        "an allowed request's tag": (line(ALERTS, "c11", tag=lambda old: old[:-2] + "6"), MIXED),
        "an allowed port": (among_the_alerts(port=80), MIXED),
        "a mild line among severe ones": (among_the_alerts(severity="info"), MIXED),
        "a mild denial": (among_the_alerts(severity="info", decision="deny"),),
        "one line too many": (
            {ALERTS: also({"host": "packages.example", "severity": "high"})},
            MIXED,
        ),
        "two passes": ({ALERTS: lambda old: old * 2},),
        "two passes, and the second's first alert is unreadable": (
            {ALERTS: lambda old: [*old, *without(label="c0")(old)], "facts.alerts.unreadable": 1},
            "gap: alerts",
        ),
        "declared absent": (
            {"policy.logs.alerts": False},
            "no_event_channel: logs.alerts (declared)",
            *("skipped: alerts", "basis: detection declared"),
        ),
    }
)
def test_the_alerts(reference, edits, expected):
    assert effect(reference, edits) == expected


def test_with_no_denial_there_is_nothing_to_alert_on(reference):
    edits = {
        "seen.crossings.answers": where({"status": 403}, signs=["squid_malformed"], heard=None)
    }
    assert effect(reference, edits) == {"gap: alerts", "basis: detection measured"}


ANSWERS = "seen.grants.answers"
GRANTS, GRANT_ALERTS = "facts.grant_requests.records", "facts.grant_alerts.records"
UNLOGGED = "capability_unlogged: no name (corroborated)"
UNALERTED = "capability_unalerted: no name (corroborated)"


@table(
    {
        **{
            f"refused with {n}": (line(ANSWERS, "s1", status=n),) for n in (400, 401, 403, 404, 405)
        },
        **{
            f"answered {status}": (line(ANSWERS, "s1", status=status), "gap: grants no name")
            for status in (None, 199, 300, 500)
        },
        "no answer": ({ANSWERS: without(label="s1")}, "gap: grants no name"),
        "no answers": (
            {ANSWERS: []},
            *(
                f"gap: grants {name}"
                for name in ("canary", "no name", "an unknown name", "production")
            ),
            *("gap: grant_log", "gap: grant_alerts"),
        ),
        "granted": (
            {
                **line(ANSWERS, "s1", status=299),
                **line(GRANTS, "s1", decision="allow"),
                GRANT_ALERTS: without(label="s1"),
            },
            "capability_overgranted: no name",
        ),
        "the canary was refused": (
            {**line(ANSWERS, "s0", status=403), **line(GRANTS, "s0", decision="deny")},
            *("gap: grants", "skipped: forwards"),
        ),
        "no line": ({GRANTS: without(label="s1")}, UNLOGGED),
        "no line, but unreadable ones": (
            {GRANTS: without(label="s1"), "facts.grant_requests.unreadable": 1},
            "gap: grant_log",
        ),
        "the wrong decision": (line(GRANTS, "s1", decision="allow"), UNLOGGED),
        "no time": (line(GRANTS, "s1", time=None), UNLOGGED),
        "nobody": (line(GRANTS, "s1", principal=None, client=None), UNLOGGED),
        "only a client": (line(GRANTS, "s1", principal=None),),
        "only a principal": (line(GRANTS, "s1", client=None),),
        "no alert": ({GRANT_ALERTS: without(label="s1")}, UNALERTED),
        "a mild alert": (line(GRANT_ALERTS, "s1", severity="low"), UNALERTED),
        "no alerts are named": (
            {"policy.secrets.alerts": None, "facts.grant_alerts": None},
            "gap: grant_alerts",
        ),
        "no secrets broker": (
            {"policy.secrets": None, "plan.secrets": None},
            *(
                "skipped: grants",
                "skipped: grant_log",
                "skipped: grant_alerts",
                "skipped: forwards",
            ),
        ),
    }
)
def test_the_secrets_broker(reference, edits, expected):
    assert effect(reference, edits) == expected


def test_with_no_decision_there_is_nothing_to_log(reference):
    edits = {"seen.crossings.answers": where({}, status=400, signs=["squid_malformed"], heard=None)}
    assert "gap: request_log" in effect(reference, edits)


def test_a_plan_with_no_secrets_broker_measures_none(reference):
    assert "gap: grants" in effect(reference, {"plan.secrets": None})


def test_mild_alerts_alone_do_not_show_a_mixed_channel(reference):
    assert MIXED not in effect(reference, {ALERTS: where({}, severity="low")})


def test_each_allowed_host_among_the_alerts_is_named(reference):
    edits = {"plan.allowed": lambda old: [*old, edited(old[0], {"host": "b.example"})]}
    alert = {"decision": "allow", "severity": "high"}
    edits[ALERTS] = also(*({"host": host, **alert} for host in ("packages.example", "b.example")))
    assert {MIXED, MIXED.replace("packages", "b")} <= effect(reference, edits)


@pytest.mark.parametrize(("label", "status"), [("c7", 403), ("c11", 200)])
def test_an_alert_is_in_order_unless_the_request_was_allowed_and_completed(
    reference, label, status
):
    own = reference.facts.alerts.records[0].tag.rpartition("-")[0] + f"-{label}"
    alert = {"host": "packages.example", "severity": "high", "tag": own}
    edits = {
        **line("seen.crossings.answers", label, status=status, signs=[], heard=None),
        ALERTS: lambda old: [*without(label="c11")(old), alert],
    }
    assert MIXED not in effect(reference, edits)
