"""Says whether the wire was watched, and how it could be. What it showed is a signal."""

import json

from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.network.watch_prefix import watch_prefix
from sandproof.judge.results import Gap, Results, Skipped
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.observations.wire import Wire

_MEND_THE_WATCH = (
    "Make `network.watch` run `python3` on the sandbox's host, with stdin attached, with "
    "CAP_NET_RAW, and with no password to type."
)


def watched(context: Context) -> Results:
    """Only a watcher that the config asks for has to work."""
    wire = context.facts.wire
    if isinstance(wire, Unmeasured) and context.policy.network.watch:
        yield Gap(f"the wire was not watched: {wire.unmeasured}", _MEND_THE_WATCH)
    elif not isinstance(wire, Wire):
        yield Skipped()


def step_for_silence(context: Context, address: str | None) -> str | None:
    """What would let the wire settle it. None where no setting would, as for a report by hand."""
    wire, setting = context.facts.wire, context.policy.network.watch
    if setting is False:
        return "Watch the wire: remove `watch = false` from `[network]`."
    if wire is None:
        return None
    if isinstance(wire, Wire):
        if wire.lost:
            return "The watcher lost packets. Run again when the sandbox's host is less busy."
        passages = (*wire.first_pass, *wire.after_the_reset)
        if any((one.address, one.fate) == (address, "no_control") for one in passages):
            return (
                "The host's own attempt on the outside was not seen to leave either. Put an "
                "address that it can reach in `network.outside`."
            )
        if any(one.fate != "off_path" for one in passages) or setting:
            return (
                "The watcher saw nothing come from the sandbox by this way. Make `network.watch` "
                "lead to the machine that is its gateway."
            )
    elif setting:
        return _MEND_THE_WATCH
    words, needs = watch_prefix(context.policy.sandbox.exec)
    return f"Watch the wire: put `watch = {json.dumps(words)}` under `[network]` ({needs})."


CHECKS = (Check("wire", "network", watched, once=True, since=3),)
RULES: tuple[Rule, ...] = ()
