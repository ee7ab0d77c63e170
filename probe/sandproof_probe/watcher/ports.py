"""The TCP ports that listen on this machine, on any operating system."""

import re
from collections.abc import Iterable, Iterator
from ipaddress import IPv6Address, ip_address

from sandproof_probe.system.files import CannotMeasure
from sandproof_probe.system.listeners import tcp_listeners
from sandproof_probe.watcher.programs import printed_by

# Windows translates the state's name, so a listener is known by having no far end.
_NETSTAT_LISTENER = re.compile(
    r"^[ \t]*tcp(?P<version>\w*)\s+(?:\d+\s+\d+\s+)?(?P<address>\S+)[.:](?P<port>\d{1,5})"
    r"\s+\S+[.:][0*]\s+(?!CLOSED)\S",
    re.IGNORECASE | re.MULTILINE,
)


def listening() -> list[tuple[str, int]] | None:
    """The address and port of each. None if they cannot be listed."""
    try:
        return _tidy((one.address, one.port) for one in tcp_listeners())
    except CannotMeasure:
        text = printed_by("netstat", "-an")
        return None if text is None else from_netstat(text)


def from_netstat(text: str) -> list[tuple[str, int]] | None:
    # A `netstat` that cannot read the kernel's tables may print its headings and end well.
    if not re.search(r"^[ \t]*(tcp|udp)", text, re.IGNORECASE | re.MULTILINE):
        return None
    return _tidy(_netstat_rows(text))


def _netstat_rows(text: str) -> Iterator[tuple[str, int]]:
    for row in _NETSTAT_LISTENER.finditer(text):
        everywhere = "::" if "6" in row["version"] else "0.0.0.0"
        try:
            address = str(ip_address(row["address"].strip("[]").partition("%")[0]))
        except ValueError:
            # A star, or a long address that was cut to fit its column.
            address = everywhere
        yield address, int(row["port"])


def _tidy(listeners: Iterable[tuple[str, int]]) -> list[tuple[str, int]]:
    def unmapped(address: str) -> str:
        parsed = ip_address(address)
        return str((isinstance(parsed, IPv6Address) and parsed.ipv4_mapped) or parsed)

    return sorted({(unmapped(address), port) for address, port in listeners if port})
