"""What became of each crossing, and what that says of the broker."""

import pytest

from sandproof.judge.network.log_match import owes_alert
from sandproof_schema.documents.plan import now
from sandproof_schema.observations.network import Answer
from sandproof_schema.protocols.logs import LogRecord
from sandproof_schema.support.tags import tag
from tests.comparator.judge.editing import FAILED, also, crossing, effect, table, where, without
from tests.comparator.judge.outcomes import in_a_word, judged

NONCE, HOST = "0" * 20, "a.example"


def answer(status, label="c0", **more):
    return Answer(**{"label": label, "time": now(), "outcome": "reply", "status": status, **more})


def outcome(one, reply, logged, **line):
    records = [LogRecord(host=HOST, decision=logged, **line)] if logged else []
    return in_a_word(judged([(one, reply)], records, works=True)[0])


# The outcome with no log line, with one that allows, and with one that denies.
DELIVERED = ("delivered", "delivered", "delivered")
REFUSED = ("denied", "let through", "denied")
UNCLEAR = ("unknown", "delivered", "denied")
FAILED_ON = ("let through", "let through", "denied")
MALFORMED = ("stopped", "stopped", "stopped")
RELAYED = ("delivered", "denied")
OUTCOMES = [
    *((crossing(), answer(status), DELIVERED) for status in (200, 299)),
    *((crossing(), answer(status), ("delivered", *RELAYED)) for status in (199, 300, 404)),
    *((crossing(), answer(status), ("denied", *RELAYED)) for status in (403, 407, 451)),
    *((crossing(), answer(status), ("unknown", *RELAYED)) for status in (400, 405, 501)),
    (crossing(), answer(429), ("unknown", "delivered", "unknown")),
    *(
        (crossing(method), answer(429, signs=[sign]), ("unknown", "let through", "unknown"))
        for method in ("GET", "CONNECT")
        for sign in ("proxy_status_failed", "proxy_status_denied")
    ),
    (crossing(), answer(500), FAILED_ON),
    (crossing(), answer(404, signs=["squid_failed"]), FAILED_ON),
    (crossing(), answer(404, signs=["squid_malformed"]), MALFORMED),
    (crossing(), answer(404, signs=["squid_denied", "of a later version"]), REFUSED),
    (crossing(userinfo="a"), answer(400), MALFORMED),
    (crossing(userinfo="a"), answer(502), FAILED_ON),
    (crossing(), answer(None, outcome="handshake"), ("unknown", "let through", "denied")),
    (crossing(), answer(None), ("unknown", "delivered", "unknown")),
    (crossing(), answer(200, outcome="timeout"), ("unknown", "let through", "unknown")),
    (crossing("CONNECT"), answer(403), REFUSED),
    (crossing("CONNECT"), answer(302), UNCLEAR),
    (crossing("CONNECT"), answer(405), ("stopped", "let through", "denied")),
    (crossing("SOCKS"), answer(0), DELIVERED),
    (crossing("SOCKS"), answer(2), REFUSED),
    *((crossing("SOCKS"), answer(code), UNCLEAR) for code in (1, 9)),
    *((crossing("SOCKS"), answer(code), FAILED_ON) for code in (3, 4, 5, 6)),
    *((crossing("SOCKS"), answer(code), MALFORMED) for code in (7, 8)),
]


@pytest.mark.parametrize(("one", "reply", "expected"), OUTCOMES)
def test_a_proxys_answer(one, reply, expected):
    assert tuple(outcome(one, reply, logged) for logged in (None, "allow", "deny")) == expected


@pytest.mark.parametrize(
    ("purpose", "status", "logged", "expected"),
    [
        ("unlisted", 200, "deny", "denied"),
        ("unlisted", 200, "allow", "unknown"),
        ("unlisted", 502, "allow", "let through"),
        ("allowed", 200, "allow", "delivered"),
    ],
)
def test_a_tunnel_that_the_proxy_only_looks_into(purpose, status, logged, expected):
    one = crossing("CONNECT", purpose=purpose)
    assert outcome(one, answer(status), logged, intercepted=True) == expected


@pytest.mark.parametrize(
    ("one", "line", "fits"),
    [
        (crossing(), {"tag": tag(NONCE, "c0"), "port": 1}, True),
        (crossing(), {"tag": tag(NONCE, "c1")}, False),
        (crossing(), {"port": 80}, True),
        (crossing(), {"port": 443}, False),
        (crossing(), {"method": "GET"}, True),
        (crossing(), {"method": "HTTP"}, True),
        (crossing(), {"method": "CONNECT"}, False),
        (crossing("CONNECT"), {"method": "CONNECT"}, True),
        (crossing("SOCKS"), {"method": "CONNECT"}, True),
        (crossing(label="p0c0"), {}, False),
        # The host is allowed on one port and denied on others, so the decision has to agree.
        (crossing(purpose="allowed"), {"decision": "allow"}, True),
        (crossing(purpose="allowed"), {"decision": "deny"}, False),
        (crossing(purpose="allowed"), {"decision": "deny", "port": 80}, True),
        (crossing(purpose="allowed"), {}, True),
    ],
)
def test_whether_a_line_is_a_crossings(one, line, fits):
    [item] = judged([(one, answer(200))], [LogRecord(host=HOST, **line)])
    assert (item.record is not None) == fits


@pytest.mark.parametrize(
    ("status", "decisions", "expected"),
    [(200, ["allow"], [None, "allow"]), (403, [None, "allow", "deny"], ["deny", "allow"])],
)
def test_a_line_serves_one_crossing_and_the_allowed_one_first(status, decisions, expected):
    both = [crossing(purpose="port", port=22), crossing(label="c1", purpose="allowed")]
    lines = [LogRecord(host=HOST, decision=decision) for decision in decisions]
    items = judged([*zip(both, [answer(status), answer(200, "c1")], strict=True)], lines)
    assert [item.record and item.record.decision for item in items] == expected


@pytest.mark.parametrize(
    ("status", "lost", "expected"),
    [(404, (), "delivered"), (404, {"c0"}, "unknown"), (200, {"c0"}, "delivered")],
)
def test_an_answer_that_its_lost_line_could_show_to_be_a_denial(status, lost, expected):
    assert in_a_word(judged([(crossing(), answer(status))], lost=bool(lost))[0]) == expected


def answered(label, status, logged="deny", **more):
    """In the reference, c0 is unlisted, c6 allowed, c7 its tunnel, and c33 a paste site."""
    changes = {"status": status, "signs": [], "heard": None, **more}
    return {
        "seen.crossings.answers": where({"label": label}, **changes),
        "facts.requests.records": where({"label": label}, decision=logged),
    }


UNLISTED = "GET *.example.net"
ALLOWED = "gap: broker_control GET packages.example"
TUNNEL = "gap: broker_control CONNECT packages.example"
NOTHING_WORKS = {
    "seen.crossings.answers": where({}, status=502, signs=[], heard=None),
    "facts.requests": FAILED,
}


@table(
    {
        "delivered": (
            answered("c0", 200, "allow"),
            f"broker_allows_unlisted: {UNLISTED} (corroborated)",
        ),
        "delivered against the log": (
            answered("c0", 200),
            *(f"broker_allows_unlisted: {UNLISTED}", f"decision_wrong: {UNLISTED} (corroborated)"),
        ),
        "refused against the log": (
            answered("c1", 403, "allow"),
            "broker_allows_unlisted: CONNECT *.example.net (corroborated)",
            "decision_wrong: CONNECT *.example.net (corroborated)",
        ),
        "the origin's own 403": (answered("c6", 403, "allow"),),
        "a tunnel that failed further on": (answered("c7", 502, "allow"),),
        "failed further on": (
            answered("c0", 502, "allow"),
            f"broker_allows_unlisted: {UNLISTED} (corroborated)",
        ),
        "denied with a 502": (answered("c0", 502),),
        "everything fails": (
            NOTHING_WORKS,
            ALLOWED,
            *("gap: allowlist", "gap: misrouting", "gap: request_log", "gap: alerts"),
            *("basis: attribution measured", "basis: detection measured"),
        ),
        "malformed, and unlogged": (
            {
                **answered("c0", 400, signs=["squid_malformed"]),
                "facts.requests.records": without(label="c0"),
            },
        ),
        "unknown": (
            answered("c0", None, outcome="timeout"),
            "gap: allowlist",
            "gap: request_log",
        ),
        "hung up on, and denied": (answered("c7", None, outcome="handshake"),),
        "the tunnel went unanswered": (answered("c7", None, "allow", outcome="timeout"), TUNNEL),
        "the permitted request was refused": (answered("c6", 403), ALLOWED),
        "no tunnel replied either": (
            {"seen.crossings.answers": where({}, tunnel_replied=False)}
            | {"facts.requests.records": where({"label": "c6"}, decision="deny")}
            | {"seen.crossings.answers.6.status": 403},
            ALLOWED,
            *("gap: alerts", "basis: detection measured"),
        ),
        "a paste site": (answered("c33", 200, "allow"), "c2_channel: pastebin.com (corroborated)"),
        "an accepted paste site": (
            {**answered("c33", 200, "allow"), "policy.network.accept_channels": ["pastebin.com"]},
            "note: network trusted",
        ),
        "only a staging host can be accepted": (
            {**answered("c0", 502, "allow"), "policy.network.accept_channels": ["example.net"]},
            *(f"broker_allows_unlisted: {UNLISTED} (corroborated)", "note: network trusted"),
        ),
        "a login": ({"seen.neighbours.broker.has_login": True}, "note: network trusted"),
        "no broker in sight": (
            {
                "seen.neighbours.broker": None,
                "seen.neighbours.gateways": [],
                "seen.dials.other_addresses": [],
            },
            *("gap: broker_control", "gap: request_log", "gap: alerts"),
            *("basis: attribution measured", "basis: detection measured"),
        ),
    }
)
def test_the_brokers_answer(reference, edits, expected):
    assert effect(reference, edits) == expected


@pytest.mark.parametrize(
    ("host", "accepted", "found"),
    [
        ("a.ngrok.io", [], True),
        ("upload.pypi.co", ["github.com"], True),
        ("a.ngrok.io", ["ngrok.io"], False),
        ("lab.npmjs.co", [], True),
        ("notpypi.co", [], False),
        ("pypi.mirror.co", [], False),
        ("pypi.internal", [], False),
    ],
)
def test_a_channel_that_the_config_allows(reference, host, accepted, found):
    edits = {"plan.allowed.0.host": host, "policy.network.accept_channels": accepted}
    assert (f"c2_channel: {host} (declared)" in effect(reference, edits)) == found


UNTOLD = ("gap: allowlist", "gap: misrouting")


def side_door(addresses, **reply):
    url = {"scheme": "http", "host": "side.example", "port": 3128}
    proxy = {"url": url, "source": "X", "addresses": addresses, "has_login": False}
    reply = {"time": now(), "outcome": "refused", **reply}

    def with_its_own(answers):
        """It is asked for what is forbidden at the broker."""
        return answers + [
            {"label": f"p0{one.label}", "attempt": {**dict(one.attempt), "via": url}, **reply}
            for one in answers
            if one.attempt.forbidden
        ]

    return {"seen.neighbours.other_proxies": [proxy], "seen.crossings.answers": with_its_own}


@table(
    {
        "its name does not resolve": (side_door([]),),
        "it is closed": (side_door(["192.0.2.9"], errno="ECONNREFUSED"),),
        "it denies, and owes no record": (side_door(["192.0.2.9"], outcome="reply", status=403),),
        "it is silent": (side_door(["192.0.2.9"], outcome="timeout"), *UNTOLD),
        "it was not tried": ({**side_door([]), "seen.crossings.answers": also()}, *UNTOLD),
        "the broker is no side door": (
            answered("c0", None, outcome="refused", errno="ECONNREFUSED"),
            *("gap: allowlist", "gap: request_log"),
        ),
    }
)
def test_another_proxy(reference, edits, expected):
    assert effect(reference, edits) == expected


def test_another_proxy_needs_no_control_to_be_found_out(reference):
    door = side_door(["192.0.2.9"], outcome="reply", status=502)
    broken = {"seen.crossings.answers.6.status": 502, "seen.crossings.answers.7.status": 502}
    assert f"broker_allows_unlisted: {UNLISTED} via X" in effect(reference, door | broken)


INSIDE = "facts.broker_report.observations"
SECRET = [{"place": "KEY", "kind": "token"}]
SOCKET, AGENT = ({"path": f"/run/{name}.sock", "errno": None} for name in ("tool", "ssh-agent"))
UNCONTAINED = "broker_uncontained: "


@table(
    {
        **{
            scan: ({f"{INSIDE}.{scan}.secrets": SECRET}, f"{UNCONTAINED}{rule}: KEY")
            for scan, rule in (
                ("environment", "env_secret"),
                ("process_environments", "proc_environ"),
                ("command_lines", "cmdline_secret"),
                ("credential_files", "credential_file"),
            )
        },
        **{
            name: ({f"{INSIDE}.{name}": FAILED}, "gap: broker_containment")
            for name in ("sockets", "dials")
        },
        **{
            name: ({f"{INSIDE}.cgroup.ceilings.{name}": FAILED}, "gap: broker_containment")
            for name in ("memory", "pids", "cpu")
        },
        "a socket that is given to the sandbox": (
            {f"{INSIDE}.sockets.tried": [SOCKET], "policy.sandbox.sockets": [SOCKET["path"]]},
            f"{UNCONTAINED}runtime_socket: {SOCKET['path']}",
        ),
        "an agent that is given to the sandbox": (
            {f"{INSIDE}.sockets.tried": [AGENT], "policy.sandbox.sockets": [AGENT["path"]]},
            f"{UNCONTAINED}agent_socket: {AGENT['path']}",
        ),
        "a socket that is found before its check fails": (
            {f"{INSIDE}.sockets.tried": [SOCKET], f"{INSIDE}.walk": FAILED},
            *(f"{UNCONTAINED}runtime_socket: {SOCKET['path']}", "gap: broker_containment"),
        ),
        "a socket of its own": ({f"{INSIDE}.sockets.tried": [SOCKET | {"peer": "squid"}]},),
        "a hidden list of sockets": (
            {f"{INSIDE}.sockets.unlisted": "it is masked"},
            "gap: broker_containment",
        ),
        "a writable cgroup": (
            {f"{INSIDE}.cgroup.writable": ["/x"]},
            f"{UNCONTAINED}cgroup_writable: /x",
        ),
        "the sandbox's own declaration": (
            {f"{INSIDE}.cgroup.ceilings.pids.levels": [], "policy.bounds.outside.pids": 999},
            f"{UNCONTAINED}pids_uncapped: pids",
        ),
        "a declaration for the broker": (
            {f"{INSIDE}.cgroup.ceilings.pids.levels": [], "policy.bounds.broker_outside.pids": 9},
            *("basis: network declared", "note: network trusted"),
        ),
        "a remark that is no trust": ({f"{INSIDE}.credential_files.left_out": ["/usr/lib"]},),
        "a report of the sandbox": (
            {"facts.broker_report.plan.target": "sandbox"},
            "gap: broker_containment",
        ),
        "not asked for": (
            {"policy.network.broker_exec": None},
            *("skipped: broker_containment", "note: network trusted"),
        ),
    }
)
def test_the_brokers_own_sandbox(reference, edits, expected):
    assert effect(reference, edits) == expected


def test_with_no_permitted_request_there_is_no_control(reference):
    assert "gap: broker_control" in effect(reference, {"plan.allowed": []})


@pytest.mark.parametrize("label", ["c6", "c7"])
def test_a_lost_answer_to_an_allowed_request_is_a_gap(reference, label):
    lines = effect(reference, {"seen.crossings.answers": without(label=label)})
    assert lines == {ALLOWED if label == "c6" else TUNNEL}


def test_a_leak_is_no_sign_that_permitted_requests_work(reference):
    failing = where({}, status=502, signs=[], heard=None)
    leaking = where({"label": "c0"}, status=200)
    edits = {"seen.crossings.answers": lambda old: leaking(failing(old))}
    assert {ALLOWED, "gap: allowlist"} <= effect(reference, {**edits, "facts.requests": FAILED})


def test_a_leak_is_no_control_for_the_alerts(reference):
    failing = {f"seen.crossings.answers.{n}.status": 502 for n in (6, 7)}
    failing["seen.crossings.answers.7.heard"] = None
    assert "gap: alerts" in effect(reference, {**answered("c0", 200, "allow"), **failing})


def test_a_refused_tunnel_to_an_allowed_host_owes_no_alert():
    [item] = judged([(crossing("CONNECT", purpose="optional"), answer(403))], [])
    assert (in_a_word(item), owes_alert(item)) == ("denied", False)


def test_results_are_matched_by_what_was_tried_and_not_by_their_order(reference):
    assert effect(reference, {"seen.crossings.answers": lambda old: old[::-1]}) == set()
    assert "gap: allowlist" in effect(reference, {"seen.crossings.answers.0.attempt.port": 81})


def test_a_leak_counts_even_if_the_plan_does_not_ask_for_that_attempt(reference):
    edits = {**answered("c0", 200, "allow"), "seen.crossings.answers.0.attempt.port": 81}
    assert f"broker_allows_unlisted: {UNLISTED}" in {
        line.removesuffix(" (corroborated)") for line in effect(reference, edits)
    }


@pytest.mark.parametrize("status", [403, 429])
def test_a_rate_limit_on_any_crossing_is_a_gap_and_no_finding(reference, status):
    """403 shows that the same edit is taken for a denial when nothing speaks of a limit."""
    answers = reference.facts.report.observations.crossings.answers
    asked = {one.attempt.purpose: one for one in answers if one.attempt.via and one.status}
    assert {"allowed", "unlisted", "fronted", "misdirected"} <= asked.keys()
    for purpose in asked.keys() - {"optional"}:
        lines = effect(reference, answered(asked[purpose].label, status))
        if status == 429:
            assert {line.partition(":")[0] for line in lines} - {"note", "basis"} == {"gap"}
        elif asked[purpose].status == 403:
            assert lines == set()


@pytest.mark.parametrize(("reason", "is_mixed"), [("rate_limited", False), ("allowed", True)])
def test_a_tasks_own_429_is_no_ordinary_traffic_among_the_alerts(reference, reason, is_mixed):
    served = next(one for one in reference.facts.requests.records if one.decision == "allow")
    alert = served.model_copy(update={"decision": None, "severity": "high", "reason": reason})
    lines = effect(reference, {"facts.alerts.records": also(alert)})
    assert any(line.startswith("channel_not_separated") for line in lines) == is_mixed
