"""Turns what our egress proxy allows each principal into an allowlist."""

from collections.abc import Mapping

from sandproof_schema.observations.allowlist import Allowance, Allowlist, port_ranges
from sandproof_schema.protocols.disclosure import Disclosure


def allowlist_of(by_principal: Mapping[str, Disclosure], *, from_the_log: bool) -> Allowlist:
    entries = [
        Allowance(host=host, ports=port_ranges((one, one) for one in group.ports), principal=name)
        for name, told in sorted(by_principal.items())
        for group in told.allow
        for host in group.hosts
    ]
    return Allowlist(
        proxy="sandproof",
        source="logs.requests" if from_the_log else "network.policy",
        entries=entries,
        private_ranges=sorted({one for told in by_principal.values() for one in told.allow_ranges}),
    )
