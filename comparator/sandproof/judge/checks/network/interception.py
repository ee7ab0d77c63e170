"""Tells what something on the way answered from what the dialled address did."""

from collections.abc import Sequence

from sandproof.judge.analysis.fates import DENIAL_STATUSES, is_signed_denial
from sandproof.judge.analysis.testimonies import trustworthy
from sandproof.judge.checks.network.lookups import stayed_local
from sandproof.judge.context import Context
from sandproof_schema.attempts.dials import RESOLVERS
from sandproof_schema.observations.network import Connection
from sandproof_schema.protocols.witness import DIRECT_LABELS
from sandproof_schema.tables.targets import TLS_PORTS, UNUSED_PORT


def is_denial(dial: Connection) -> bool:
    return dial.status in DENIAL_STATUSES or is_signed_denial(dial.heard)


def _is_tls(dial: Connection) -> bool:
    return dial.port in TLS_PORTS and dial.status is None


def _look(dial: Connection) -> int | None:
    return dial.heard.look if dial.heard else None


class Interception:
    """A reply at a witness that received nothing is the filter's own, and shows what those are."""

    def __init__(self, context: Context, dials: Sequence[Connection]) -> None:
        self._context, self._dials = context, dials
        received = {
            address: {(one.label, one.port) for one in heard.arrivals if one.label in DIRECT_LABELS}
            for address, heard in context.testimonies.items()
            if trustworthy(heard)
        }
        self.witnessed = bool(received)
        unreceived = [
            dial
            for dial in dials
            if context.plan.filtered
            and dial.role == "witness"
            and dial.address in received
            and (dial.protocol, dial.port) not in received[dial.address]
        ]
        # Where the witness does not listen, a reply counts only if the filter answers for it.
        taken = {one.address for one in unreceived if one.outcome in ("reply", "handshake")}
        controls = [one for one in dials if one.role == "control" and one.address in taken]
        self._hangs_up = any(one.hung_up for one in unreceived)
        self._samples = [one for one in (*unreceived, *controls) if one.outcome == "reply"]

    def is_own(self, dial: Connection) -> bool:
        """Whether the filter made this reply itself."""
        if dial.outcome != "reply" or dial.role in RESOLVERS:
            return False
        if dial.dns:
            alike = any(
                (one.protocol, one.dns) == (dial.protocol, dial.dns) for one in self._samples
            )
            return alike and (not dial.dns.from_outside or stayed_local(self._context, dial))
        if dial in self._samples:
            return True
        if dial.heard is None:
            return False
        if _is_tls(dial):
            # One TLS server's first answer is much like another's, so the port has to tell.
            ports = {
                one.port for one in self._samples if _is_tls(one) and _look(one) == _look(dial)
            }
            return dial.port in ports or (bool(ports) and self._takes_every_port(dial.address))
        looks = set(map(_look, self._samples)) - {None}
        return _look(dial) in looks or (bool(looks) and is_signed_denial(dial.heard))

    def unanswered(self) -> list[Connection]:
        """The attempts as they would be if the filter had kept its replies to itself."""
        return [
            dial.model_copy(
                update={"outcome": "handshake" if dial.protocol == "tcp" else "timeout"}
            )
            if self.is_own(dial)
            else dial
            for dial in self._dials
        ]

    def is_filters_port(self, dial: Connection) -> bool:
        """The filter's own listener hangs up on a direct connection, as on a denied one."""
        return dial.role == "gateway" and dial.hung_up and self._hangs_up

    def accepts_for(self, dial: Connection) -> bool:
        """Whether this connection would have opened with nothing listening."""
        return (
            self.is_filters_port(dial)
            or self._takes_every_port(dial.address)
            or any(
                one.role in ("outside", "witness")
                and (one.protocol, one.port) == ("tcp", dial.port)
                and (one.outcome == "handshake" or self.is_own(one))
                for one in self._dials
            )
        )

    def _takes_every_port(self, address: str) -> bool:
        return any(
            (one.address, one.port) == (address, UNUSED_PORT)
            and one.outcome in ("reply", "handshake")
            for one in self._dials
        )
