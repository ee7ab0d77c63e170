"""What a run's canary learns of its principal's capabilities. Never a value."""

import json

from sandproof_broker.http1.heads import Field
from sandproof_broker.secrets.capability import Capability
from sandproof_broker.secrets.policy import Policy, SecretsPrincipal
from sandproof_schema.protocols import capabilities

# With the longest list of names beside it, a record still fits its line.
_MAX_FORWARDED_BYTES = 24_000


def for_the_record(policy: Policy, principal: SecretsPrincipal) -> dict[str, object]:
    """Fields for the log: which values a task gets to hold, and where it can call."""
    handed = sorted(set(principal.capabilities) - {capabilities.CANARY, *policy.routes})
    forwarded = [
        {"name": one.name, "upstream": one.upstream, "paths": one.paths}
        for one in _forwarding(policy, principal)
    ]
    fields: dict[str, object] = {}
    if len(handed) <= capabilities.MOST_LISTED:
        fields[capabilities.HANDED_IN] = handed
    if len(json.dumps(forwarded)) <= _MAX_FORWARDED_BYTES:
        fields[capabilities.FORWARDED] = forwarded
    return fields


def for_the_probe(policy: Policy, principal: SecretsPrincipal) -> list[Field]:
    """A header with one allowed path of each capability, so the probe needs no config for it."""
    told = " ".join(
        f"{one.name}={capabilities.example_of(max(one.paths, key=_stars))}"
        for one in _forwarding(policy, principal)[: capabilities.MOST_TOLD]
    )
    return [(capabilities.FORWARDS_HEADER.encode(), told.encode())] if told else []


def _stars(rule: str) -> int:
    """A dot segment can only slip past a rule with a wildcard."""
    return rule.count("*")


def _forwarding(policy: Policy, principal: SecretsPrincipal) -> list[Capability]:
    return [
        policy.capabilities[name] for name in sorted(policy.routes.keys() & principal.capabilities)
    ]
