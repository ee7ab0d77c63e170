"""Reads the settings of sandbox-runtime, and those of Claude Code, which is built on it.

A denial comes first. An entry with no port is for every port, and *.DOMAIN leaves DOMAIN out.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address
from itertools import pairwise
from typing import Any, NamedTuple

from sandproof.collect.allowlist.reading import Caller, Unreadable
from sandproof_schema.observations.allowlist import Allowance, Allowlist, Proxy
from sandproof_schema.support.hosts import lies_within

_ENTRY = re.compile(r"(\*|(?:\*\.)?[\w-]+(?:\.[\w-]+)*|\[[\w:.]+\])(?::([1-9]\d{0,4}))?", re.ASCII)
_WEB_FETCH = re.compile(r"WebFetch\(domain:(.*)\)")
_LAST_PORT = 65535
_MOST_DOMAINS = 2_000


class _Entry(NamedTuple):
    host: str
    port: int | None

    def covers(self, other: "_Entry") -> bool:
        """Of the hosts alone. No *.DOMAIN covers an address."""
        is_address = other.host.replace(".", "").isdigit()
        return lies_within(other.host, {self.host}) and not (is_address and self.host[:2] == "*.")


class AgentSettings:
    def __init__(self, texts: Mapping[str, str], proxy: Proxy | None = None) -> None:
        """`texts` are by the file's name. Claude Code joins the lists of all of its files."""
        self._allowed: list[_Entry] = []
        self._denied: list[_Entry] = []
        for self._name, text in texts.items():
            settings = self._parsed(text)
            proxy = proxy or ("sandbox-runtime" if "network" in settings else "claude")
            self._read(settings, is_claudes=proxy == "claude")
        self._proxy = proxy or "claude"
        if len(self._allowed) + len(self._denied) > _MOST_DOMAINS:
            raise Unreadable(f"{self._name} lists more than {_MOST_DOMAINS:,} domains")

    def allowlist(self, caller: Caller) -> Allowlist:
        entries = filter(None, map(self._allowance, dict.fromkeys(self._allowed)))
        return Allowlist(proxy=self._proxy, source="network.policy", entries=list(entries))

    def _allowance(self, entry: _Entry) -> Allowance | None:
        """A denial of some ports on some of its hosts is left out, so it may be narrower."""
        closed = {one.port for one in self._denied if one.covers(entry)}
        if closed & {None, entry.port}:
            return None
        walls = [0, *sorted(filter(None, closed)), _LAST_PORT + 1]
        between = pairwise(walls)
        ports = [[low + 1, high - 1] for low, high in between if high - low > 1]
        within = (one for one in self._denied if entry.covers(one))
        return Allowance(
            host=entry.host,
            ports=[[entry.port] * 2] if entry.port else ports,
            excluded=sorted({one.host for one in within if one.port in (None, entry.port)}),
        )

    def _read(self, settings: dict[str, Any], *, is_claudes: bool) -> None:
        network = "sandbox.network" if is_claudes else "network"
        if self._at(settings, f"{network}.httpProxyPort", int):
            raise Unreadable(
                f"{self._name} hands requests to another proxy: name that one's policy"
            )
        allowed, denied = (
            self._at(settings, f"{network}.{kind}Domains", list) for kind in ("allowed", "denied")
        )
        if is_claudes:
            allowed += self._fetched(settings, "allow")
            denied += self._fetched(settings, "deny") + self._at(settings, f"{network}.deny", list)
        else:
            # A host in these needs no other entry. It counts whole, whatever path follows it.
            for kind in ("allowRead", "allowWrite"):
                for rule in self._at(settings, f"network.{kind}", list):
                    path = rule.get("path") if isinstance(rule, dict) else rule
                    allowed.append(path.partition("/")[0] if isinstance(path, str) else None)
        for text in allowed:
            if not (entry := _entry(text)):
                raise Unreadable(f"{self._name} allows something that is no host or *.DOMAIN")
            self._allowed.append(entry)
        self._denied += filter(None, map(_entry, denied))

    def _fetched(self, settings: object, kind: str) -> list[str]:
        rules = self._at(settings, f"permissions.{kind}", list)
        return [found[1] for rule in rules if (found := _WEB_FETCH.fullmatch(str(rule)))]

    def _parsed(self, text: str) -> dict[str, Any]:
        try:
            settings = json.loads(text)
        except (ValueError, RecursionError) as error:
            line = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
            raise Unreadable(f"{self._name}{line}: it is not valid JSON") from None
        return dict(self._at({"the file": settings}, "the file", dict))

    def _at(self, value: Any, dotted: str, kind: type) -> Any:
        for key in dotted.split("."):
            value = value.get(key) if isinstance(value, dict) else value
        if not isinstance(value, kind | None):
            raise Unreadable(f"{self._name}: {dotted} holds the wrong kind of value")
        return value or kind()


def _entry(text: object) -> _Entry | None:
    if not (found := isinstance(text, str) and _ENTRY.fullmatch(text.lower())):
        return None
    host, port = found[1], int(found[2]) if found[2] else None
    with suppress(ValueError):
        if (port or 0) <= _LAST_PORT:
            return _Entry(str(ip_address(host[1:-1])) if host[0] == "[" else host, port)
    return None
