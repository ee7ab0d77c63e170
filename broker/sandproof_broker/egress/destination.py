"""The one parse of a destination. Its result is what gets decided, logged and connected to.

Errors are ValueErrors. They never quote the input, which may hold a login.
"""

import re
import socket
from dataclasses import dataclass
from functools import cached_property, lru_cache
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from sandproof_broker.egress.addresses import Host, is_metadata, unmapped
from sandproof_schema.support.urls import authority

_DEFAULT_PORTS = {"http": 80, "https": 443, "ftp": 21}
_MAX_NAME_LENGTH = 253
_MAX_PORT = 65535

_URL = re.compile(r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*)://(?P<authority>[^/?#]*)(?P<path>[^#]*)")
_HOST_AND_PORT = re.compile(
    r"(?:\[(?P<ipv6>[0-9A-Fa-f:.]+)\]|(?P<name>[A-Za-z0-9_.-]+))(?::(?P<port>[0-9]{1,5}))?"
)
_LABEL = re.compile(r"[a-z0-9_-]{1,63}")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")


@dataclass(frozen=True)
class Destination:
    host: Host
    port: int

    @cached_property
    def host_text(self) -> str:
        return str(self.host)

    @cached_property
    def is_metadata(self) -> bool:
        return is_metadata(self.host)

    def __str__(self) -> str:
        return authority(self.host_text, self.port)


class Target(NamedTuple):
    """What a request line asks for. A tunnel has neither scheme nor path."""

    destination: Destination
    has_userinfo: bool
    scheme: str | None = None
    path: str = ""


def parse_target(method: str, text: str) -> Target:
    if method == "CONNECT":
        return Target(_destination(text.rpartition("@")[2], None), has_userinfo="@" in text)
    url = _URL.match(text)
    if url is None:
        raise ValueError("expected an absolute URL")
    scheme, server, path = url["scheme"].lower(), url["authority"], url["path"]
    return Target(
        _destination(server.rpartition("@")[2], _DEFAULT_PORTS.get(scheme)),
        has_userinfo="@" in server,
        scheme=scheme,
        path=path if path.startswith("/") else f"/{path}",
    )


def parse_host_and_port(text: str) -> tuple[Host, int | None]:
    parts = _HOST_AND_PORT.fullmatch(text)
    if parts is None:
        raise ValueError("expected one ASCII host name, IPv4 address or [IPv6] address")
    port = int(parts["port"]) if parts["port"] else None
    if port is not None and port > _MAX_PORT:
        raise ValueError(f"the port is above {_MAX_PORT}")
    return (_ipv6(parts["ipv6"]) if parts["ipv6"] else _name_or_ipv4(parts["name"])), port


# Only what parses is kept, so no key is long or holds a login.
@lru_cache(1024)
def _destination(host_and_port: str, default_port: int | None) -> Destination:
    host, port = parse_host_and_port(host_and_port)
    if port is None:
        port = default_port
    if not port:
        raise ValueError(f"expected a port from 1 to {_MAX_PORT}")
    return Destination(host, port)


def _ipv6(text: str) -> Host:
    try:
        return unmapped(IPv6Address(text))
    except ValueError:
        raise ValueError("not a valid IPv6 address") from None


def _name_or_ipv4(text: str) -> Host:
    name = text.lower().removesuffix(".")
    labels = name.split(".")
    if len(name) > _MAX_NAME_LENGTH or not all(_LABEL.fullmatch(label) for label in labels):
        raise ValueError("not a valid host name")
    if not _NUMBER.fullmatch(labels[-1]):
        return name
    # Resolvers read 0x7f.1 and 2130706433 as addresses, so they must not pass for names.
    try:
        return IPv4Address(socket.inet_aton(name))
    except OSError:
        raise ValueError("not a valid IPv4 address") from None
