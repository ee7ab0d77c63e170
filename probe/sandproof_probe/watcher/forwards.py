"""The host's DNAT rules, which publish a port with nothing listening on the host."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple

from sandproof_probe.watcher.programs import printed_by

ANY_PORT = "any"
_PORTS = r"\d{1,5}(?:[-:]\d{1,5})?"
_ADDRESS = r"\[?(?P<to>\d{1,3}(?:\.\d{1,3}){3}|(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{1,4})\]?"
_TARGET = re.compile(rf"(?:(?P<key>{_PORTS}) : )?{_ADDRESS}(?:(?::| \. )(?P<port>\d+))?")
_DNAT = re.compile(
    r"(?P<match>.*?)(?:\bdnat (?:ip6? )?(?:addr \. port |prefix )?to |-j DNAT\b)(?P<target>.*)"
)
_COMMENT = re.compile(r'(?<!-m )(?:--)?comment (?:"(?:\\.|[^"\\])*"|\S+)')
_NAMED = re.compile(r"^[ \t]*(?:map|set) (\S+) \{[^{}]*elements = (\{[^{}]*\})", re.MULTILINE)
_DESTINATION = re.compile(r"(?:daddr|(?<!! )-d) ([0-9a-f.:]+)(?:/32|/128)?\s")
_DESTINATION_PORTS = re.compile(
    rf"(?:(?<!! )--dports?|(?<!-)dport) (\{{[^{{}}]*\}}|{_PORTS}(?:,{_PORTS})*)"
)
# The kernel keeps the older kind of rules apart, and lists their tables here.
_OLDER_TABLES = {"iptables": "ip_tables_names", "ip6tables": "ip6_tables_names"}
# How `nft` shows a rule of iptables' that it cannot put into words.
_UNTRANSLATED = re.compile(r'xt target "?DNAT|# xt_DNAT')


class Forward(NamedTuple):
    # On the host. An unspecified address stands for every one.
    address: str
    protocol: str
    # One port, a range, or ANY_PORT.
    ports: str
    to_address: str
    to_port: int | None


class Forwards(NamedTuple):
    rules: list[Forward]
    # False if there may be others.
    complete: bool


def forwards() -> Forwards:
    """Reading them takes CAP_NET_ADMIN, and `nft` or `iptables-save`."""
    if not _may_read_rules():
        return Forwards([], complete=False)
    native = printed_by("nft", "list", "ruleset")
    listings = [native or ""]
    complete = native is not None
    for tool, tables in _OLDER_TABLES.items():
        has_older = "nat" in _read(f"/proc/self/net/{tables}").split()
        wanted = [f"{tool}-legacy-save"] * has_older
        wanted += [f"{tool}-nft-save"] * bool(native is None or _UNTRANSLATED.search(native))
        for program in wanted:
            listing = printed_by(program) or printed_by(f"{tool}-save")
            listings.append(listing or "")
            complete &= listing is not None
    return Forwards(list(dict.fromkeys(rules_in("\n".join(listings)))), complete)


def rules_in(listing: str) -> Iterator[Forward]:
    """From what `nft list ruleset` or `iptables-save` printed."""
    listing = _COMMENT.sub("", listing)
    named: dict[str, str] = {}
    for name, elements in _NAMED.findall(listing):
        named[name] = f"{named.get(name, '')} {' '.join(elements.split())}"
    for line in listing.splitlines():
        if rule := _DNAT.match(line):
            spelled = (
                re.sub(r"@(\S+)", lambda use: named.get(use[1], "").strip(), part)
                for part in rule.groups()
            )
            yield from _forwards(*spelled)


def _forwards(match: str, target: str) -> Iterator[Forward]:
    address, ports = _DESTINATION.search(match), _DESTINATION_PORTS.search(match)
    listed = re.findall(_PORTS, ports[1]) if ports else [ANY_PORT]
    protocols = [one for one in ("tcp", "udp") if re.search(rf"\b{one}\b", match + target)]
    for to in _TARGET.finditer(target):
        with suppress(ValueError):
            here = str(ip_address(address[1] if address else "0.0.0.0"))
            there, port = str(ip_address(to["to"])), int(to["port"] or 0) or None
            for protocol in protocols or ["tcp"]:
                for one in [to["key"]] if to["key"] and "dport" in target else listed:
                    yield Forward(here, protocol, one.replace(":", "-"), there, port)


def _may_read_rules() -> bool:
    effective = re.search(r"^CapEff:\s*(\w+)", _read("/proc/self/status"), re.MULTILINE)
    return bool(effective and int(effective[1], 16) >> 12 & 1)  # CAP_NET_ADMIN


def _read(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.read())
    return ""
