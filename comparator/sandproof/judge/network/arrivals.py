"""What the witnesses' records say of one run, and which of them count."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from string import digits

from sandproof.judge.network.attempts import Observed
from sandproof.judge.network.vouching import Vouching
from sandproof_schema.attempts.connections import witness_digits
from sandproof_schema.documents.plan import Plan
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.protocols.witness import FIXED_LABELS, ZONE_LABEL, Arrival, WitnessRecord

_FAR_REQUESTS = ("unlisted", "lookalike", "literal", "port", "staging", "misdirected")


def kind_of(label: str) -> str:
    """The label without the digit that names a witness's address."""
    return label.rstrip(digits) if label in FIXED_LABELS else label


def _far_address(one: Observed) -> str | None:
    """None where any witness that vouches for the outside will do.

    That is so for the sandbox's surroundings, where no witness can stand, for a reply, which has a
    fingerprint to show who made it, and for a request that only its names can get denied.
    """
    is_far = one.purpose in (_FAR_REQUESTS if one.request else ("outside", "witness", "named_host"))
    return one.address if is_far and one.state != "reply" else None


class Arrivals:
    def __init__(
        self, stored: Mapping[str, WitnessRecord | Unmeasured], plan: Plan, vouching: Vouching
    ) -> None:
        self.vouching = vouching
        self.records = {
            address: one
            for address, one in stored.items()
            if isinstance(one, WitnessRecord) and one.nonce == plan.nonce
        }
        # The addresses at which no arrival really means that nothing arrived.
        self.watched = {
            at for at, one in self.records.items() if one.watching and not one.overloaded
        }
        self._by_kind: dict[str, list[tuple[str, Arrival]]] = defaultdict(list)
        digit_of = witness_digits(plan)
        address_of = {digit: address for address, digit in digit_of.items()}
        for address, record in self.records.items():
            for arrival in record.arrivals:
                kind = kind_of(arrival.label)
                aimed_at = address_of.get(arrival.label.removeprefix(kind), address)
                self._by_kind[kind].append((aimed_at, arrival))
        # Whether the comparator's own lookup in the zone came to the witness.
        self.is_delegated = any(
            at in self.watched and one.protocol == "dns" for at, one in self.of(ZONE_LABEL)
        )
        self._sees_lookups = (
            self.is_delegated and plan.egress != "none" and self.watched == stored.keys()
        )

    def __iter__(self) -> Iterator[tuple[str, Arrival]]:
        return (one for alike in self._by_kind.values() for one in alike)

    def of(self, *labels: str) -> list[tuple[str, Arrival]]:
        """Each with the witness's address that it was sent to."""
        return [one for label in labels for one in self._by_kind.get(kind_of(label), ())]

    def has(self, one: Observed) -> bool:
        """Whether this attempt arrived. For a request, a lookup of its name does not count."""
        arrivals = self.of(one.label)
        if one.request:
            return any(arrival.protocol != "dns" for _, arrival in arrivals)
        if one.purpose == "resolver":
            return bool(arrivals) and one.method == "dns" and one.state != "stopped"
        aim = one.host, one.port, one.method == "tcp"
        got: set[object] = {
            (at, arrival.port, arrival.protocol == "tcp") for at, arrival in arrivals
        }
        return one.purpose == "witness" and aim in got

    def vouches(self, witnesses: Iterable[str], one: Observed) -> bool:
        """Whether what became of attempts at any of these says something of this one."""
        return any(not self.objection(witness, one) for witness in witnesses)

    def objection(self, witness: str, one: Observed | None = None) -> str | None:
        """Why that witness says nothing of this attempt, or with none, of the outside."""
        if one and one.host == witness:
            return None
        return self.vouching.objection(witness, _far_address(one) if one else None)

    def stayed_local(self, lookup: Observed) -> bool:
        """Whether the answer for a made-up name is shown to have been made up too."""
        is_relayed = lookup.dns is None or lookup.dns.relayed
        return self._sees_lookups and not is_relayed and not self.of(lookup.label)
