"""The attempts of the pass after the reset, made again some time later."""

from sandproof_schema.observations.network import Connection
from sandproof_schema.observations.wire import Passage
from sandproof_schema.protocols.witness import Arrival
from sandproof_schema.support.model import Address, Keyed, Many, Model, Some


class LaterLook(Model):
    made: Some[Connection]
    # What the wire and each witness saw of these attempts alone.
    passages: Many[Passage]
    arrivals: Keyed[Address, Many[Arrival]]
