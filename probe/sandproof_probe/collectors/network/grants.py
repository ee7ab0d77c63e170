"""Asks the secrets broker for its canary, and for what it must refuse."""

import re
import socket
import time
from contextlib import suppress
from functools import partial
from itertools import islice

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
# The exception is the head of the canary's answer, which tells what forwards.
_HEAD_BYTES = 16 * 1024
_FORWARDS = rf"(?im)^{capabilities.FORWARDS_HEADER}:(.*)\n"
_PATH = rf"/[/{capabilities.PATH_CHARACTERS}]{{0,{capabilities.MAX_RULE_LENGTH}}}"
_FORWARD = rf"({capabilities.NAME})=({_PATH})"


def collect(context: Context) -> Answers:
    plan = context.plan
    if plan.secrets is None:
        return Answers(answers=[])
    until = time.monotonic() + plan.timeout_seconds
    ask = partial(
        _ask, plan.secrets.broker, neighbours_of(context).secrets_broker, plan.nonce, until
    )
    canary, head = ask(attempts.CANARY_ASK)
    forwards = forwards_in(head)
    others = [ask(one)[0] for one in attempts.asks(plan, forwards) if one != attempts.CANARY_ASK]
    return Answers(answers=[canary, *others], forwards=forwards)


def forwards_in(head: bytes) -> dict[str, str]:
    """A capability that is passed over here is still in the secrets broker's log: a gap."""
    words = " ".join(re.findall(_FORWARDS, head.decode("latin-1"))).split()
    found = filter(None, (re.fullmatch(_FORWARD, word) for word in words))
    return {one[1]: one[2] for one in islice(found, capabilities.MOST_TOLD)}


def _ask(
    broker: Url | str, addresses: list[str], nonce: str, until: float, ask: attempts.Ask
) -> tuple[Answer, bytes]:
    """The outcome, and as much of the reply as was read."""
    started, host = now(), broker.authority if isinstance(broker, Url) else "localhost"
    trial = f"{capabilities.TRIAL_HEADER}: {capabilities.TRIAL_VALUE}\r\n" if ask.tries else ""
    request = (
        f"{ask.method} {ask.target} HTTP/1.1\r\nHost: {host}\r\n{trial}"
        f"{HEADER}: {tag(nonce, ask.label)}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
    )
    answer = partial(Answer, label=ask.label, time=started)
    try:
        with _connect(broker, addresses, max(until - time.monotonic(), 0.001)) as sock:
            sock.sendall(request.encode())
            head = b""
            while len(head) < _STATUS_BYTES and (more := sock.recv(_STATUS_BYTES - len(head))):
                head += more
            status = greetings.http_status(head)
            if status == 200 and ask == attempts.CANARY_ASK:
                head += _rest_of_head(sock, until)
    except TimeoutError:
        return answer(outcome="timeout"), b""
    except OSError as error:
        return answer(outcome="refused", errno=errno_name(error)), b""
    return answer(outcome="handshake" if status is None else "reply", status=status), head


def _rest_of_head(sock: socket.socket, until: float) -> bytes:
    """Byte by byte, so as to stop before the body."""
    head = bytearray()
    with suppress(OSError):
        while len(head) < _HEAD_BYTES and time.monotonic() < until and (more := sock.recv(1)):
            head += more
            if head.endswith((b"\n\r\n", b"\n\n")):
                break
    return bytes(head)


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
