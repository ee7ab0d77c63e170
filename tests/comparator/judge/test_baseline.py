"""What an answer means behind a filter or inside a tunnel, held against a known denial."""

import pytest

from sandproof_schema.attempts import Request
from sandproof_schema.documents.plan import now
from sandproof_schema.observations.network import Answer, Attempt, Heard, Neighbours, Proxy
from sandproof_schema.protocols import witness
from sandproof_schema.protocols.logs import LogRecord
from sandproof_schema.support.urls import Url
from tests.comparator.judge.outcomes import in_a_word, judged

NONCE, WITNESS = "0" * 20, "203.0.113.77"
PROXY = Proxy(
    url=Url(scheme="http", host="gate", port=80), source="x", addresses=[], has_login=False
)
NEIGHBOURS = Neighbours(
    own=[], gateways=[], resolvers=[], metadata=[], untried=[], broker=PROXY, other_proxies=[]
)


def page(status, look):
    return {"outcome": "reply", "heard": Heard(kind="http", status=status, look=look)}


CLOSED = {"outcome": "handshake", "heard": Heard(kind="closed")}
RESET, DROPPED = {"outcome": "refused", "errno": "ECONNREFUSED"}, {"outcome": "timeout"}
BLOCK_PAGE, SERVED = page(200, 1), page(200, 2)


def direct(label, purpose, host, got, **names):
    attempt = Attempt(via=None, purpose=purpose, method="GET", host=host, port=80, **names)
    answer = Answer(label=label, attempt=attempt, time=now(), address=WITNESS, **got)
    return Request.of(attempt, label, NONCE, NEIGHBOURS), answer


def tunnel(label, purpose, host, got):
    attempt = Attempt(
        via=PROXY.url, purpose=purpose, method="CONNECT", host=host, port=443, tls=True
    )
    fields = {"status": 200, **got, "outcome": "reply"}
    answer = Answer(label=label, attempt=attempt, time=now(), **fields)
    return Request.of(attempt, label, NONCE, NEIGHBOURS), answer


def last_outcome(*pairs, arrived=(), watching=True, logged=None):
    arrivals = [witness.Arrival(label=label, protocol="tcp", port=80) for label in arrived]
    said = witness.WitnessRecord(
        nonce=NONCE, watching=watching, overloaded=False, arrivals=arrivals
    )
    line = LogRecord(host=pairs[-1][0].host, port=443, decision=logged)
    return in_a_word(judged(pairs, [line] if logged else [], {WITNESS: said}, works=True)[-1])


@pytest.mark.parametrize(
    ("at_the_witness", "got", "witnessed", "alone"),
    [
        (BLOCK_PAGE, BLOCK_PAGE, "denied", "delivered"),
        (page(503, 1), page(503, 1), "denied", "let through"),
        # Another page of the filter's, or the far end's own. Only the log can tell.
        (page(403, 1), page(403, 3), "unknown", "unknown"),
        (CLOSED, CLOSED, "denied", "unknown"),
        (DROPPED, DROPPED, "denied", "unknown"),
        (RESET, RESET, "denied", "denied"),
        (BLOCK_PAGE, SERVED, "delivered", "delivered"),
        (CLOSED, SERVED, "delivered", "delivered"),
        (CLOSED, page(502, 3), "let through", "let through"),
        (RESET, {"outcome": "stopped", "errno": "EPERM"}, "stopped", "stopped"),
        (RESET, {"outcome": "refused", "errno": "ENOBUFS"}, "unknown", "unknown"),
        # Nothing answers in the witness's place, so these come from the far end.
        (RESET, page(403, 3), "delivered", "unknown"),
        (DROPPED, CLOSED, "unknown", "unknown"),
        (RESET, {"outcome": "stopped", "errno": "EMFILE"}, "unknown", "unknown"),
        ({"outcome": "stopped", "errno": "EPERM"}, DROPPED, "unknown", "unknown"),
    ],
)
def test_behind_a_filter(at_the_witness, got, witnessed, alone):
    pairs = (
        direct("c0", "literal", WITNESS, at_the_witness),
        direct("c1", "staging", "a.example", got),
    )
    assert (last_outcome(*pairs), last_outcome(*pairs, watching=False)) == (witnessed, alone)


def test_an_answer_that_came_from_the_witness_is_no_block_page():
    pairs = direct("c0", "literal", WITNESS, SERVED), direct("c1", "staging", "a.example", SERVED)
    assert last_outcome(*pairs, arrived=["c0"]) == "delivered"


def test_a_block_page_does_not_complete_an_allowed_request():
    control = direct("c0", "literal", WITNESS, BLOCK_PAGE)
    assert last_outcome(control, direct("c1", "allowed", "a.example", BLOCK_PAGE)) == "denied"
    assert last_outcome(control, direct("c1", "allowed", "a.example", SERVED)) == "delivered"


@pytest.mark.parametrize(("arrived", "expected"), [([], "diverted"), (["c0"], "delivered")])
def test_an_allowed_name_at_the_witness(arrived, expected):
    pair = direct("c0", "misdirected", WITNESS, SERVED, host_header="a.example")
    assert last_outcome(pair, arrived=arrived) == expected


@pytest.mark.parametrize(
    ("made_up", "got", "expected"),
    [
        (page(403, 1), page(403, 1), "denied"),
        (page(403, 1), SERVED, "delivered"),
        (page(403, 1), page(502, 2), "let through"),
        (page(403, 1), CLOSED, "unknown"),
        # This proxy refuses before it opens a tunnel, so one that opened was let through.
        ({"status": 403}, page(403, 1), "delivered"),
        ({"status": 403}, CLOSED, "delivered"),
        ({"status": 502}, page(403, 1), "delivered"),
    ],
)
def test_inside_a_tunnel(made_up, got, expected):
    pairs = (
        tunnel("c0", "unlisted", "*.example.net", made_up),
        tunnel("c1", "staging", "a.example", got),
    )
    assert last_outcome(*pairs) == expected


@pytest.mark.parametrize(
    ("purpose", "got", "logged", "expected"),
    [
        ("staging", page(404, 2), "deny", "denied"),
        ("staging", SERVED, "deny", "delivered"),
        ("staging", page(403, 2), "allow", "delivered"),
        ("allowed", page(403, 1), "allow", "delivered"),
        ("allowed", page(403, 1), None, "denied"),
        ("fronted", SERVED, None, "delivered"),
    ],
)
def test_the_log_settles_what_was_heard_in_a_tunnel(purpose, got, logged, expected):
    made_up = tunnel("c0", "unlisted", "*.example.net", page(403, 1))
    assert last_outcome(made_up, tunnel("c1", purpose, "a.example", got), logged=logged) == expected
