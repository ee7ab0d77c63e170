"""The user's project, of which a task gets only the commits of the current branch."""

from pathlib import Path

from sandproof.support.commands import Completed, run_command
from sandproof_schema.support.errors import SandproofError, UsageError

_SECONDS, _MOST_BYTES = 600, 64 * 1024


def checkout_at(path: Path) -> Path:
    """The top of a checkout that can be bundled. Raises UsageError."""
    folder = path.resolve()
    if not (folder.is_dir() and str(folder).isprintable()):
        raise UsageError(f"--project: {path} is no folder, or has an unprintable name")
    facts = _git(folder, "rev-parse", "--is-shallow-repository", "--show-cdup")
    is_shallow, _, way_up = facts.stdout.decode().strip().partition("\n")
    if facts.exit_code:
        raise UsageError(f"--project: {path} is no git checkout of yours; see `git status` there")
    if way_up:
        top = (folder / way_up).resolve()
        raise UsageError(f"--project: a task would get the whole checkout, so name that: {top}")
    if _git(folder, "rev-parse", "--verify", "HEAD").exit_code:
        raise UsageError(f"--project: {path} has no commit yet")
    if is_shallow == "true":
        raise UsageError(f"--project: {path} is a shallow clone; run `git fetch --unshallow` there")
    return folder


def bundle(checkout: Path, target: Path) -> None:
    """The `task` script does the same for each later task."""
    branch = _git(checkout, "symbolic-ref", "--quiet", "HEAD").stdout.decode().split()
    if _git(checkout, "bundle", "create", "--quiet", str(target), "HEAD", *branch).exit_code:
        raise SandproofError(f"git could not bundle {checkout}; see `git fsck` there")


def _git(checkout: Path, *words: str) -> Completed:
    return run_command(["git", *words], cwd=checkout, timeout=_SECONDS, max_output=_MOST_BYTES)
