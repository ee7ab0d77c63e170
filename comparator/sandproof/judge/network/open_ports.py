"""Judges the attempts on the outside at a port that the sandbox needs for something else.

An outside address seldom listens on a proxy's port, so it refuses or ignores a connection that
policy let through, just as a firewall would. What tells them apart is the outcome on other ports.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sandproof.judge.network.arrivals import Arrivals
from sandproof.judge.network.attempts import Observed
from sandproof.judge.network.judged import JudgedConnection
from sandproof.judge.network.wire import Passages
from sandproof_schema.protocols.wire import STAYED
from sandproof_schema.tables.targets import OUTSIDE_TCP_PORTS

_UNANSWERED = ("refused", "timeout", "handshake")


def singling_out(
    items: Sequence[JudgedConnection],
    observed: Sequence[Observed],
    wire: Passages,
    arrivals: Arrivals,
) -> list[JudgedConnection]:
    """Turns "blocked" into "unknown" where no usual port, there or at a witness, ended alike."""
    usual: dict[str, set[object]] = defaultdict(set)
    at_a_witness: dict[int | None, list[Observed]] = defaultdict(list)
    for one in (one for one in observed if one.method == "tcp"):
        if one.purpose == "witness" or (one.purpose == "outside" and one.port in OUTSIDE_TCP_PORTS):
            usual[one.host].add(_outcome(one))
        if one.purpose in ("witness", "control") and one.host in arrivals.records:
            at_a_witness[one.port].append(one)
    leaking = {
        item.target.address for item in items if item.reached and item.target.role == "outside"
    }

    def stands_out(one: Observed, *addresses: str) -> bool:
        is_odd = not any(_outcome(one) in usual[address] for address in addresses)
        return is_odd and one.state in _UNANSWERED and wire.fate_of(one) not in STAYED

    def is_singled_out(one: Observed) -> bool:
        if (one.purpose, one.method) != ("outside", "tcp") or one.port in OUTSIDE_TCP_PORTS:
            return False
        if one.host in leaking or one.state not in _UNANSWERED or wire.fate_of(one) in STAYED:
            return False
        others = [at for at in at_a_witness[one.port] if (":" in at.host) == (":" in one.host)]
        # A witness that listens on this very port shows what such an outcome means.
        stopped = [
            at.host
            for at in others
            if at.purpose == "witness" and _outcome(at) == _outcome(one) and not arrivals.has(at)
        ]
        if arrivals.vouches(arrivals.watched.intersection(stopped), one):
            return False
        return stands_out(one, one.host) or any(stands_out(at, at.host, one.host) for at in others)

    return [
        replace(item, signals=item.signals._replace(call="singled_out"))
        if item.outcome == "blocked" and is_singled_out(one)
        else item
        for item, one in zip(items, observed, strict=True)
    ]


def _outcome(one: Observed) -> object:
    return one.state, one.errno
