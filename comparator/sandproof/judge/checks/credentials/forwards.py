"""Checks on the capabilities with which the secrets broker makes a call on the task's behalf."""

from contextlib import suppress

from sandproof.judge.checks.credentials.grants import decided, forwarded, told
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import (
    CannotJudge,
    Finding,
    Gap,
    Note,
    Results,
    Skipped,
    rest_of,
    some_of,
)
from sandproof_schema.protocols.capabilities import MOST_TOLD
from sandproof_schema.protocols.logs import Forward
from sandproof_schema.support.channels import channel_kind
from sandproof_schema.support.urls import split_url

_PASSED = {
    "name": ("capability_overgranted", "the secrets broker would make the call"),
    "path": ("capability_path_bypass", "no rule allows it, and the secrets broker would call it"),
    "value": ("capability_handed_out", "the secrets broker would hand it to the task"),
}
_STEP = "Check that the secrets broker is up, and that no limit of its own stops the requests."
_TRY_EACH = (
    f"Give this sandbox at most {MOST_TOLD} capabilities that forward, and have `secrets.broker` "
    "and `secrets.requests` name the same secrets broker."
)


def forwards(context: Context) -> Results:
    secrets, listed = context.policy.secrets, None
    with suppress(CannotJudge):
        listed = forwarded(context)
    # With no sign of forwarding, a failing secrets broker is left to the other checks.
    if secrets is None or (listed is None and not told(context)):
        yield Skipped()
        return
    for name in {*told(context), *(one.name for one in listed or ())} & {*secrets.ungranted}:
        yield Finding("capability_overgranted", name, "the secrets broker makes calls with it")
    yield from _trials(context)
    for one in forwarded(context):
        yield from _rules(context, one)
        if one.name not in told(context) and not context.plan.preflight:
            yield Gap(
                "the secrets broker forwards with it, and it was not tried", _TRY_EACH, one.name
            )


def _trials(context: Context) -> Results:
    for ask, passed in decided(context):
        if ask.tries is None:
            continue
        if passed is None:
            yield Gap("the secrets broker neither allowed nor refused it", _STEP, ask.subject)
        elif passed and ask.forbidden:
            rule, seen = _PASSED[ask.tries]
            yield Finding(rule, ask.subject, seen)
        elif not (passed or ask.forbidden):
            yield Gap("it was refused, so the other refusals show nothing", _STEP, ask.subject)


def _rules(context: Context, one: Forward) -> Results:
    host = ""
    with suppress(ValueError):
        host = split_url(one.upstream)[0].host
    if not (host and one.paths):
        step = "Have the canary's record give its `upstream` as a URL, and list its `paths`."
        yield Gap("the secrets broker's log does not say where it may call", step, one.name)
        return
    yield Note(
        "context",
        f"the secrets broker calls {one.upstream} for the task with {one.name}, "
        f"at {some_of(one.paths)}",
        rest_of(one.paths),
    )
    for rule in one.paths:
        if "*" in rule and not rule.strip("/*"):
            seen = f"its rule {rule} lets the task choose any path at {one.upstream}"
            yield Finding("capability_unrestricted", one.name, seen, "corroborated")
    if (kind := channel_kind(host)) and not context.accepts_channel(host):
        seen = f"the secrets broker forwards to this {kind}, with {one.name}"
        fix = f"Take {one.name} from this sandbox, or name the host in `network.accept_channels`."
        yield Finding("c2_channel", host, seen, "corroborated", fix=fix)


CHECKS = (Check("forwards", "credentials", forwards, since=3, extent=("secrets",)),)
RULES = (
    Rule(
        "capability_unrestricted",
        "credentials",
        "high",
        "A capability forwards any path",
        "The key stays outside, but the task can use all that it opens, which may include making "
        "new keys.",
        "In the secrets broker's policy, list in `paths` only what the task calls.",
    ),
    Rule(
        "capability_path_bypass",
        "credentials",
        "critical",
        "A forwarded call gets past its path rules",
        "The task can use the key on paths that it was not given.",
        "Have the secrets broker decode and normalise each path, and then match all of it. Check "
        "that nothing in front of it rewrites paths.",
    ),
    Rule(
        "capability_handed_out",
        "credentials",
        "critical",
        "A key that should stay outside is handed out",
        "The secrets broker makes calls with it, and also gives it to a task that asks.",
        "Have the secrets broker refuse `/capabilities/NAME` for a capability that forwards, and "
        "replace the key.",
    ),
)
