"""What the witness saw of one run."""

from typing import Literal

from sandproof_schema.base import Many, Model, Nonce, Text


class Arrival(Model):
    label: Text
    protocol: Literal["tcp", "udp", "dns"]
    port: int


class Testimony(Model):
    nonce: Nonce
    # False when the witness was not told of the run, or has restarted since.
    watching: bool
    # True when it lost traffic while watching, so that no arrival proves nothing.
    overloaded: bool
    arrivals: Many[Arrival]
