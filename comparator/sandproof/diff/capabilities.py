"""Compares what the secrets broker does for a sandbox: the calls it makes, the values it gives."""

from sandproof.diff.comparisons import Changes, both_ways, more
from sandproof.judge import UNLISTED, Call
from sandproof_schema.protocols.capabilities import allows

handed = more(lambda listed, _: UNLISTED in listed)


def calls(old: list[Call], new: list[Call]) -> Changes:
    return both_ways(_beyond(new, old), _beyond(old, new))


def _beyond(these: list[Call], those: list[Call]) -> list[str]:
    return [str(one) for one in {*these} - {*those} if not any(_covers(it, one) for it in those)]


def _covers(wide: Call, narrow: Call) -> bool:
    """Read as a path, a rule's stars are matched only by stars. Only `**` is as deep as `**`."""
    if (wide.capability, wide.upstream) != (narrow.capability, narrow.upstream):
        return False
    is_as_deep = wide.rule.endswith("**") or not narrow.rule.endswith("**")
    return is_as_deep and allows(wide.rule, narrow.rule)
