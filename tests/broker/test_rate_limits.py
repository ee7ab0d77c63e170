import pytest

from sandproof.cli import main
from sandproof_broker.core import rate_limits, session
from sandproof_broker.core.principals import Principal
from tests.broker import wire
from tests.broker.process import LOOPBACK, eventually
from tests.broker.wire import head


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(rate_limits, "monotonic", lambda: now[0])
    return now


@pytest.mark.parametrize(
    ("default", "own", "for_denial", "taken"),
    [
        (None, {}, False, [1000, 1000, 1000]),
        (10, {}, False, [10, 5, 10]),
        (10, {"rate_limit": 4}, False, [4, 2, 4]),
        (10, {"burst": 30}, False, [30, 5, 30]),
        (10, {}, True, [500, 5, 500]),
    ],
)
def test_a_bucket_fills_at_its_rate_up_to_its_burst(clock, default, own, for_denial, taken):
    limits, principal, counts = rate_limits.RateLimits(default), Principal(name="a", **own), []
    for clock[0] in (0, 0.5, 1000):
        counts.append(sum(limits.take(principal, for_denial=for_denial) for _ in range(1000)))
    assert counts == taken
    assert limits.take(principal, for_denial=not for_denial)
    assert limits.take(Principal(name="b"), for_denial=for_denial)


def test_past_a_limit_the_alert_is_prompt_and_the_answer_is_not(
    start_broker, upstream, clock, monkeypatch
):
    monkeypatch.setattr(session, "PAUSE_SECONDS", 10 * wire.PATIENCE)
    monkeypatch.setattr(rate_limits, "_FREE_DENIALS", 2)
    broker, metadata = start_broker(rate_limit=1), head("CONNECT", "metadata.google.internal:80")
    assert [broker.ask(metadata).status for _ in range(2)] == [403, 403]
    with broker.send(head("CONNECT", upstream.authority)) as tunnel:
        assert wire.read_head(tunnel).startswith(b"HTTP/1.1 200 ")
    with broker.send(head("CONNECT", upstream.authority)) as first:
        assert eventually(lambda: len(broker.alerts()) == 3)
        with broker.send(metadata) as second:
            assert eventually(lambda: len(broker.alerts()) == 4)
            for held in (first, second):
                held.settimeout(0.05)
                with pytest.raises(TimeoutError):
                    held.recv(1)
    assert broker.alerts("reason", "severity")[2:] == [
        ("rate_limited", "high"),
        ("metadata", "critical"),
    ]


@pytest.mark.parametrize("command", ["broker", "secrets"])
def test_one_principal_gets_a_logged_429_and_another_is_served(serve, upstream, command):
    policy, granted = {"allow_ranges": LOOPBACK}, {"allow": [upstream.address]}
    request = head("CONNECT", upstream.address)
    if command == "secrets":
        policy, granted = {}, {"capabilities": ["canary"]}
        request = head("HEAD", "/capabilities/canary", host="localhost")
    policy["principals"] = [{"name": "a", **granted}, {"name": "b", "burst": 8, **granted}]
    broker = serve(policy, "--rate-limit", "1", command=command, listen=["a=0", "b=0"])
    heads = {}
    for listener, clients in [(n, [broker.send(request, n) for _ in range(8)]) for n in (0, 1)]:
        heads[listener] = [wire.read_head(client) for client in clients]
        for client in clients:
            client.close()
    limited = [one for one in heads[0] if one.startswith(b"HTTP/1.1 429 ")]
    assert 0 < len(limited) < 8
    assert all(b"Retry-After: 1\r\n" in one for one in limited)
    assert all(one.startswith(b"HTTP/1.1 200 ") for one in heads[1])
    assert broker.alerts("principal", "reason") == [("a", "rate_limited")] * len(limited)
    assert broker.requests("decision").count(("deny",)) == len(limited)


@pytest.mark.parametrize("value", ["0", "-1", "1.5", "nan", "9" * 400])
def test_a_bad_limit_is_misuse(capsys, value):
    with pytest.raises(SystemExit, match="2"):
        raise SystemExit(main(["broker", f"--rate-limit={value}"]))
    assert "expected a whole number" in capsys.readouterr().err
