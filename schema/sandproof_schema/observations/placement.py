"""Where the comparator and each witness stand, as far as each can tell."""

from sandproof_schema.protocols.witness import WitnessPlace
from sandproof_schema.support.model import Address, Keyed, Model


class Route(Model):
    # The interface's number.
    link: int
    # None where the address is on that link.
    gateway: Address | None
    # Whether the address is the machine's own.
    is_local: bool


class Placement(Model):
    # The comparator's routes to the sandbox's gateways, the witnesses and all that was tried.
    routes: Keyed[Address, Route]
    # By witness address. An older witness does not say.
    witnesses: Keyed[Address, WitnessPlace]
