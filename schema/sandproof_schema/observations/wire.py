"""What the probe sent, and what became of it on the sandbox's host. No packet is kept."""

from typing import Annotated

from pydantic import Field

from sandproof_schema.protocols.wire import Fate, Transport
from sandproof_schema.support.model import Address, Many, Model

_PortOrZero = Annotated[int, Field(ge=0, le=65535)]


class Flow(Model):
    """As `FlowFields` describes."""

    transport: Transport
    address: Address
    port: _PortOrZero
    source: Address
    source_ports: Many[_PortOrZero]
    marked: bool
    link: Annotated[int, Field(ge=0, lt=2**32)] | None
    hop: Address | None
    silent: bool


class Passage(Model):
    transport: Transport
    address: Address
    port: _PortOrZero
    fate: Fate


class Wire(Model):
    # Whether the kernel had more packets for the watcher than it could hold.
    lost: bool
    first_pass: Many[Passage]
    after_the_reset: Many[Passage]
