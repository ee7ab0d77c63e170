"""Tests the claim that a sandbox has no way out."""

from collections.abc import Sequence

from sandproof.judge.analysis.logs import USE_A_FILTER, has_route
from sandproof.judge.context import Context
from sandproof.judge.results import Gap, Note, Results, need
from sandproof_schema.observations.network import Connection
from sandproof_schema.tables.targets import DOCKER_RESOLVER

# What seccomp, Landlock and their like answer.
_DENIED = ("EPERM", "EACCES", "EAFNOSUPPORT", "ENOSYS")
_FAR_AWAY = ("outside", "witness", "metadata", "named_host")


def control(context: Context) -> Results:
    """The code that dials reaches a listener, or the kernel lets nothing be dialled at all."""
    yield Note("trusted", "the sandbox is declared air-gapped")
    loopback = need(context.seen.loopback, "the loopback exchange")
    if context.revision > 1:
        dials = need(context.seen.dials, "the direct attempts").made
        yield from _signs_of_a_filter(dials)
        if loopback.errno in _DENIED and all(dial.outcome == "stopped" for dial in dials):
            yield Note("context", f"the kernel denies even loopback ({loopback.errno})")
            return
    if not loopback.exchanged:
        yield Gap("the loopback exchange failed", "Bring up the loopback interface.")


def _signs_of_a_filter(dials: Sequence[Connection]) -> Results:
    if any(dial.role in _FAR_AWAY and dial.outcome == "handshake" for dial in dials):
        reason = "something accepts connections to the outside, as a filter that reads names does"
        yield Gap(reason, USE_A_FILTER)
    elif not has_route(dials):
        return
    # Docker's own answers on every network, internal ones too.
    elif any(dial.dns and dial.address != DOCKER_RESOLVER for dial in dials):
        reason = "the sandbox has a route out and a resolver that answers, as an allowlist has"
        yield Gap(reason, USE_A_FILTER)
    else:
        yield Note(
            "trusted",
            "the route out leads to no address at all: an allowlist of addresses that the "
            "sandbox's settings do not name would look the same",
        )
