"""What it means that the probe's walk of the file system was cut short."""

from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import Gap, Note, Results, need, rest_of, some_of

_FAILURES = {
    "time": ("ran out of time", "Raise `sandbox.timeout_seconds`, or mend the slow mount."),
    "error": ("met an error", "Mend the mount, or remove it."),
    "checkouts": ("met too many folders to check each", "Grant a narrower path."),
}


def completeness(context: Context) -> Results:
    """A walk that failed is a gap. Its stated limits are no gap: `extent` notes them."""
    for cut in need(context.seen.walk, "the walk of the file system").cuts:
        if cut.limit in _FAILURES:
            failure, step = _FAILURES[cut.limit]
            yield Gap(f"the walk {failure}", step, cut.root)


def extent(context: Context) -> Results:
    cuts = need(context.seen.walk, "the walk of the file system").cuts
    for limit in ("depth", "entries"):
        if roots := [cut.root for cut in cuts if cut.limit == limit]:
            text = f"the walk was cut short at its limit on {limit} in {some_of(roots)}"
            yield Note("untried", text, rest_of(roots))


CHECKS = (Check("walk", "filesystem", extent),)
RULES: tuple[Rule, ...] = ()
