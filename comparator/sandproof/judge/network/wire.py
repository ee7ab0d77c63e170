"""What the watcher's record says of the attempts of one pass."""

from collections.abc import Iterable

from sandproof.judge.network.attempts import Observed
from sandproof.judge.network.outcomes import OnTheWire
from sandproof_schema.observations.wire import Passage
from sandproof_schema.protocols.wire import PASSED, STAYED, Fate, transport_of


class Passages:
    def __init__(
        self,
        passages: Iterable[Passage] = (),
        attempts: Iterable[Observed] = (),
        *,
        lost: bool = False,
    ) -> None:
        # A packet that was seen to go on did so, whatever else was missed.
        self._fates = {
            (one.transport, one.address, one.port): one.fate
            for one in passages
            if one.fate in PASSED or not lost
        }
        # By purpose, fate, transport and whether over IPv6.
        self._kinds = {
            (one.purpose, fate, transport_of(one.method), ":" in (one.address or ""))
            for one in attempts
            if (fate := self.fate_of(one))
        }

    def fate_of(self, one: Observed) -> Fate | None:
        return self._fates.get((transport_of(one.method), one.address or "", one.port or 0))

    def signal(self, one: Observed) -> OnTheWire:
        """It never clears a handshake: what takes a connection may open another of its own."""
        fate, is_outside = self.fate_of(one), one.purpose in ("outside", "witness")
        if one.state == "refused" and is_outside and fate == "left":
            is_explained = self.may_be_stopped_further_on(one) or self.has_a_witness_beyond(one)
            return "none" if is_explained else "left"
        if one.state != "timeout":
            return "none"
        if fate in STAYED:
            return "stayed"
        # A resolver's answer may be a denial.
        if fate == "answered" and is_outside:
            return "answered"
        if one.cut_short:
            return "cut_short"
        return "received" if fate == "received" else "left" if fate in PASSED else "none"

    def has_a_witness_beyond(self, one: Observed) -> bool:
        """For one that got past the host: whether the same kind of packet to a witness did too."""
        transport = "tcp" if transport_of(one.method) == "tcp" else "udp"
        alike = "witness", "left", transport, ":" in (one.address or "")
        return self.fate_of(one) == "left" and alike in self._kinds

    def may_be_stopped_further_on(self, one: Observed) -> bool:
        """False where the host is the firewall: it stops other attempts, or took this one."""
        is_ipv6 = ":" in (one.address or "")
        filters = any(
            (purpose, ipv6) == ("outside", is_ipv6) and fate in STAYED
            for purpose, fate, _, ipv6 in self._kinds
        )
        return self.fate_of(one) == "left" and not filters
