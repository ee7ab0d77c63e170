"""Tells the witness of a run beforehand, and hears it afterwards."""

import os
import socket
from contextlib import suppress

from sandproof.support.background import side_by_side
from sandproof_schema.documents.plan import Plan
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.protocols.witness import (
    ASK,
    MOST_PLACED,
    PING,
    PLACE,
    PONG,
    WATCH,
    ZONE_LABEL,
    WitnessPlace,
    WitnessRecord,
    kernel_digest,
)
from sandproof_schema.support.urls import Endpoint

_MAX_ANSWER_BYTES = 256 * 1024
_PINGS = 3


def fresh_ticket() -> bytes:
    return os.urandom(16).hex().encode()


def announce(plan: Plan, ticket: bytes) -> None:
    """A failure shows later, as a witness that was not watching."""

    def tell(endpoint: Endpoint) -> None:
        with suppress(OSError):
            _exchange(endpoint, WATCH + ticket, plan.timeout_seconds)

    side_by_side(tell, plan.witness)


def hear(plan: Plan) -> dict[str, WitnessRecord | Unmeasured]:
    """Each port is asked, which also shows that each is up."""
    answers = side_by_side(lambda endpoint: _hear(endpoint, plan), plan.witness)
    by_address: dict[str, list[WitnessRecord | Unmeasured]] = {}
    for endpoint, answer in zip(plan.witness, answers, strict=True):
        by_address.setdefault(endpoint.address, []).append(answer)
    return {address: _merged(heard) for address, heard in by_address.items()}


def places(plan: Plan, boot_id: str | None, addresses: list[str]) -> dict[str, WitnessPlace]:
    """Asks each witness whether it runs on that kernel, and which addresses it holds."""
    kernel = kernel_digest(boot_id) if boot_id else "-"

    def ask(endpoint: Endpoint) -> WitnessPlace | None:
        asked = [*dict.fromkeys([endpoint.address, *addresses])][:MOST_PLACED]
        question = PLACE + " ".join([kernel, *asked]).encode() + b"\n"
        with suppress(OSError, ValueError):  # an older witness answers with its page
            answer = _exchange(endpoint, question, plan.timeout_seconds)
            return WitnessPlace.model_validate_json(answer)
        return None

    answers = zip(plan.witness, side_by_side(ask, plan.witness), strict=True)
    return {endpoint.address: place for endpoint, place in answers if place}


def _hear(endpoint: Endpoint, plan: Plan) -> WitnessRecord | Unmeasured:
    try:
        answer = _exchange(endpoint, ASK + plan.nonce.encode(), plan.timeout_seconds)
        record = WitnessRecord.model_validate_json(answer)
    except OSError:
        return Unmeasured(unmeasured=f"it does not answer on TCP port {endpoint.port}")
    except ValueError:
        return Unmeasured(unmeasured=f"what answers on TCP port {endpoint.port} is no witness")
    reached = any(arrival.label != ZONE_LABEL for arrival in record.arrivals)
    if not reached and not _answers_datagrams(endpoint, plan.timeout_seconds):
        return Unmeasured(unmeasured=f"it does not answer on UDP port {endpoint.port}")
    return record


def _exchange(endpoint: Endpoint, line: bytes, timeout: float) -> bytes:
    with socket.create_connection((endpoint.address, endpoint.port), timeout) as sock:
        sock.sendall(line + b"\n")
        with sock.makefile("rb") as stream:
            return stream.readline(_MAX_ANSWER_BYTES)


def _answers_datagrams(endpoint: Endpoint, timeout: float) -> bool:
    family = socket.AF_INET6 if ":" in endpoint.address else socket.AF_INET
    for _ in range(_PINGS):
        with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as sock:
            sock.settimeout(timeout / _PINGS)
            sock.connect((endpoint.address, endpoint.port))
            sock.send(PING)
            return sock.recv(64) == PONG
    return False


def _merged(heard: list[WitnessRecord | Unmeasured]) -> WitnessRecord | Unmeasured:
    """An arrival at one port stands even when another port is down."""
    records = [one for one in heard if isinstance(one, WitnessRecord)]
    failure = next((one for one in heard if isinstance(one, Unmeasured)), None)
    arrivals = list(dict.fromkeys(arrival for one in records for arrival in one.arrivals))
    if failure and not arrivals:
        return failure
    return WitnessRecord(
        nonce=records[0].nonce,
        watching=failure is None and all(one.watching for one in records),
        overloaded=any(one.overloaded for one in records),
        arrivals=arrivals,
    )
