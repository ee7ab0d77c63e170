"""Says whether the wire was watched. What it showed is a signal of each attempt."""

from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import Gap, Results, Skipped
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.observations.wire import Wire

MEND_THE_WATCH = (
    "Make `network.watch` run `python3` on the sandbox's host, with stdin attached, with "
    "CAP_NET_RAW, and with no password to type."
)


def watched(context: Context) -> Results:
    """Only a watcher that the config asks for has to work."""
    wire = context.facts.wire
    if isinstance(wire, Unmeasured) and context.policy.network.watch:
        yield Gap(f"the wire was not watched: {wire.unmeasured}", MEND_THE_WATCH)
    elif not isinstance(wire, Wire):
        yield Skipped()


CHECKS = (Check("wire", "network", watched, once=True, since=3),)
RULES: tuple[Rule, ...] = ()
