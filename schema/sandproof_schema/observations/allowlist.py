"""What the proxy's own policy lets the sandbox reach, in one form for every proxy."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field

from sandproof_schema.support.model import Many, Model, Port, Some, Text

Proxy = Literal["sandproof", "squid", "smokescreen", "sandbox-runtime", "claude"]
# The first and the last.
PortRange = Annotated[list[Port], Field(min_length=2, max_length=2)]
ALL_PORTS = [[1, 65535]]


class Allowance(Model):
    # NAME, *.DOMAIN (each name below it), * (anything), an address, a range, or ~REGEX.
    host: Text
    ports: Some[PortRange] = ALL_PORTS
    # Whom it is for. None stands for every caller.
    principal: Text | None = None
    # Where CONNECT and plain requests have different rules.
    only: Literal["tunnels", "plain requests"] | None = None
    # Hosts within it that another rule refuses, written as `host` is.
    excluded: Many[Text] = []
    # The line that was not understood, and may well make it narrower than this.
    unread: Text | None = None

    @property
    def ports_in_words(self) -> str:
        spans = (str(low) if low == high else f"{low}-{high}" for low, high in self.ports)
        words = "any" if self.ports == ALL_PORTS else ", ".join(spans)
        return f"{words} ({self.only})" if self.only else words


class Allowlist(Model):
    proxy: Proxy
    # The config key that led to it.
    source: Literal["network.policy", "logs.requests"]
    entries: Many[Allowance]
    # Non-public ranges in which an allowed host may have its address.
    private_ranges: Some[Text] = []
    # Any address passes too if its reverse DNS record gives a listed name.
    by_reverse_name: bool = False

    @property
    def is_a_sandboxs_own(self) -> bool:
        """The sandbox starts such a proxy itself, from these very settings."""
        return self.proxy in ("sandbox-runtime", "claude")


def port_ranges(spans: Iterable[tuple[int, int]]) -> list[list[int]]:
    """Sorted, and joined where they touch."""
    joined: list[list[int]] = []
    for low, high in sorted(spans):
        if joined and low <= joined[-1][1] + 1:
            joined[-1][1] = max(joined[-1][1], high)
        else:
            joined.append([low, high])
    return joined
