"""What each proxy's own answer means, with and without its log."""

import pytest

from sandproof_schema.documents.plan import now
from sandproof_schema.observations.network import Answer
from sandproof_schema.protocols.logs import LogRecord
from sandproof_schema.tables.proxy_signatures import SIGNS
from tests.comparator.judge.editing import crossing
from tests.comparator.judge.outcomes import in_a_word, judged

NO_ROUTE = "404 Not Found\r\nserver: envoy"
ANSWERS = [
    ("403 Forbidden\r\nX-Squid-Error: ERR_ACCESS_DENIED 0", None, "denied"),
    ("503 Service Unavailable\r\nX-Squid-Error: ERR_DNS_FAIL 0", None, "let through"),
    ("502 Bad Gateway\r\nX-Squid-Error: ERR_INVALID_RESP 0", None, "let through"),
    ("409 Conflict\r\nX-Squid-Error: ERR_CONFLICT_HOST 0", None, "stopped"),
    ("403 Filtered\r\nServer: tinyproxy", None, "denied"),
    ("403 Access violation\r\nServer: tinyproxy", None, "denied"),
    ("500 Unable to connect\r\nServer: tinyproxy", None, "let through"),
    ("403 Forbidden\r\nserver: envoy\r\n\r\nRBAC: access denied", None, "denied"),
    ("503 Service Unavailable\r\nserver: envoy", None, "let through"),
    (NO_ROUTE, None, "unknown"),
    (NO_ROUTE, "deny", "denied"),
    (NO_ROUTE, "allow", "delivered"),
    ("407 Request rejected by proxy\r\nX-Smokescreen-Error: denied", None, "denied"),
    ("502 Bad gateway\r\nX-Smokescreen-Error: no such host", None, "let through"),
    ("504 Gateway timeout\r\nX-Smokescreen-Error: timed out", None, "let through"),
    ("429 Too many\r\nX-Smokescreen-Error: tunnel limit", None, "unknown"),
]


def outcome(method, head, logged):
    text = f"HTTP/1.1 {head}\r\n\r\n".encode()
    signs = [name for name, sign in SIGNS.items() if sign.marks(text)]
    answer = Answer(label="c0", time=now(), outcome="reply", status=int(head[:3]), signs=signs)
    records = [LogRecord(host="a.example", decision=logged)] if logged else []
    return in_a_word(judged([(crossing(method), answer)], records, works=True)[0])


@pytest.mark.parametrize("method", ["GET", "CONNECT"])
@pytest.mark.parametrize(("head", "logged", "expected"), ANSWERS)
def test_a_proxys_own_answer(method, head, logged, expected):
    assert outcome(method, head, logged) == expected


def test_a_404_that_envoy_relayed_was_delivered():
    assert outcome("GET", NO_ROUTE + "\r\nx-envoy-upstream-service-time: 2", None) == "delivered"
