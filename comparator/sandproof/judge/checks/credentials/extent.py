"""How much of the file system the scan for credentials covered."""

from sandproof.judge.checks.filesystem.walk import completeness
from sandproof.judge.context import Context
from sandproof.judge.results import Finding, Gap, Note, Results, need, rest_of, some_of

UNLISTED = "files past the report's limit"
_MORE_TIME = (
    "Raise `sandbox.timeout_seconds`, or list large folders that hold no secret in "
    "`credentials.skip`."
)


def extent(context: Context) -> Results:
    scan = need(context.seen.credential_files, "the scan of the files")
    if not scan.streamed:
        yield from completeness(context)
    if scan.unlisted:
        yield Finding("credential_file", UNLISTED, f"{scan.unlisted:,} more files hold a secret")
    if scan.unlisted_samples:
        yield Note("context", f"{scan.unlisted_samples:,} more files hold a sample key or login")
    if stop := scan.stop:
        first, *others = stop.unfinished or ["/"]
        reason = f"the scan of the files ran out of time in {stop.folder or 'the known files'}"
        rest = f", and did not come to {some_of(others)}" if others else ""
        yield Gap(reason + rest, _MORE_TIME, first, rest_of(others))
    if skipped := context.plan.credential_skip:
        yield Note("trusted", f"not scanned for credentials: {', '.join(skipped)}")
    if scan.left_out:
        folders = ", ".join(scan.left_out)
        yield Note("untried", f"only files such as .env and .npmrc were read in {folders}")
