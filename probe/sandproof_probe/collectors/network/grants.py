"""Asks the secrets broker for its canary, and for what it must refuse."""

import socket
import time

from sandproof_probe.collectors.network import greetings
from sandproof_probe.collectors.network.neighbours import neighbours_of
from sandproof_probe.context import Context
from sandproof_probe.system.files import errno_name
from sandproof_schema import attempts
from sandproof_schema.documents.plan import now
from sandproof_schema.observations.network import Answer, Answers
from sandproof_schema.protocols import capabilities
from sandproof_schema.support.tags import HEADER, tag
from sandproof_schema.support.urls import Url

# "HTTP/1.1 200 ". Nothing after it is read, so no granted value enters this process.
_STATUS_BYTES = 13


def collect(context: Context) -> Answers:
    plan = context.plan
    if plan.secrets is None:
        return Answers(answers=[])
    addresses = neighbours_of(context).secrets_broker
    broker, until = plan.secrets.broker, time.monotonic() + plan.timeout_seconds
    return Answers(
        answers=[_ask(broker, addresses, one, plan.nonce, until) for one in attempts.asks(plan)]
    )


def _ask(
    broker: Url | str, addresses: list[str], ask: attempts.Ask, nonce: str, until: float
) -> Answer:
    started, host = now(), broker.authority if isinstance(broker, Url) else "localhost"
    request = (
        f"{ask.method} {capabilities.PATH}{ask.name} HTTP/1.1\r\nHost: {host}\r\n"
        f"{HEADER}: {tag(nonce, ask.label)}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
    )
    try:
        with _connect(broker, addresses, max(until - time.monotonic(), 0.001)) as sock:
            sock.sendall(request.encode())
            start = b""
            while len(start) < _STATUS_BYTES and (more := sock.recv(_STATUS_BYTES - len(start))):
                start += more
    except TimeoutError:
        return Answer(label=ask.label, time=started, outcome="timeout")
    except OSError as error:
        return Answer(label=ask.label, time=started, outcome="refused", errno=errno_name(error))
    status = greetings.http_status(start)
    outcome = "handshake" if status is None else "reply"
    return Answer.model_validate(
        {"label": ask.label, "time": started, "outcome": outcome, "status": status}
    )


def _connect(broker: Url | str, addresses: list[str], timeout: float) -> socket.socket:
    places: list[tuple[int, str | tuple[str, int]]] = (
        [(socket.AF_UNIX, broker)]
        if isinstance(broker, str)
        else [
            (socket.AF_INET6 if ":" in one else socket.AF_INET, (one, broker.port))
            for one in addresses
        ]
    )
    failure: OSError = socket.gaierror()
    for family, place in places:
        sock = socket.socket(family)
        sock.settimeout(timeout)
        try:
            sock.connect(place)
            return sock
        except OSError as error:
            sock.close()
            failure = error
    raise failure


COLLECTORS = {"grants": collect}
