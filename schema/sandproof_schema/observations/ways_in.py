"""The ports of the host that lead into the sandbox."""

from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from sandproof_schema.support.model import Address, Model, Port, Some, Text
from sandproof_schema.support.urls import Peer, split_peer

EVERY_ADDRESS = "0.0.0.0"


class HostPort(Model):
    # EVERY_ADDRESS stands for both IP versions.
    address: Address
    protocol: Literal["tcp", "udp"] = "tcp"
    # A DNAT rule may take a range, or any port.
    ports: Annotated[str, Field(pattern=r"^(\d{1,5}(-\d{1,5})?|any)$")]

    @property
    def subject(self) -> str:
        return f"{self.address} {self.protocol}/{self.ports}"

    def is_given_by(self, entry: Peer) -> bool:
        """An entry for every address gives each one too."""
        return self.ports == str(entry.port) and entry.address in (self.address, EVERY_ADDRESS)


class WayIn(Model):
    host_port: HostPort
    sign: Literal[
        "rule",  # a DNAT rule names the sandbox's address
        "arrived",  # connections to it arrived in the sandbox
        "left_alone",  # it listens, and the config asks that it get no connection
        "given",  # it listens, and was left alone since the config gives it
        "busy",  # other connections kept arriving, and hid whether these did
        "unanswered",  # it took no connection
        "late",  # the time ran out before it was tried
    ]
    # The sandbox's own port, if a rule tells it.
    to_port: Port | None = None

    def is_given_by(self, entry: Peer) -> bool:
        """A rule for a Kubernetes Service names no port of the host, so its own port stands in."""
        is_portless = self.host_port.ports == "any" and entry.address == EVERY_ADDRESS
        return self.host_port.is_given_by(entry) or (is_portless and entry.port == self.to_port)


class WaysIn(Model):
    # A port of the host that was shown to lead elsewhere is left out.
    found: Some[WayIn]
    # Whether all of the host's DNAT rules were read, and compared with the sandbox's addresses.
    rules_read: bool
    # Whether a machine that was searched runs the sandbox's kernel, and so is known to be its host.
    on_its_host: bool = True
    # Why the ports that listen on the host were not all tried.
    failure: Text | None = None


def split_published(text: str) -> Peer:
    """PORT or ADDRESS:PORT. Raises ValueError."""
    with suppress(ValueError):
        entry = split_peer(f"{EVERY_ADDRESS}:{text}" if text.isdigit() else text)
        if entry.port:
            return Peer(address=EVERY_ADDRESS, port=entry.port) if entry.address == "::" else entry
    raise ValueError('must be a port of the host, such as 8080 or "127.0.0.1:8080"')
