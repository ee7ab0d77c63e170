"""Writes a set of new files: all of them or none, and over nothing."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from sandproof.support.files import ORDINARY, unlinked
from sandproof_schema.support.errors import UsageError


class File(NamedTuple):
    """A folder, if its path ends in a slash."""

    content: bytes = b""
    mode: int | None = None
    # The task's user must be able to read it, whatever the umask.
    is_given: bool = False
    # One that the user has already put there is kept.
    may_exist: bool = False


def refuse_to_overwrite(folder: Path, files: Mapping[str, File], others: Iterable[str]) -> None:
    """`others` are names that must not exist either."""
    new = [name for name, one in files.items() if not (one.may_exist or name.endswith("/"))]
    for path in (folder / name for name in (*new, *others)):
        if os.path.lexists(path):
            raise UsageError(f"{path} exists, and nothing is overwritten; name a new folder")
    for path in (folder / name for name in files):
        holder = next(one for one in unlinked(path).parents if one.exists())
        if not holder.is_dir():
            raise UsageError(f"{holder} is not a folder")
    # What such a folder holds would be given to the task, or hidden from git.
    shared = {Path(name).parts[0] for name, one in files.items() if one.may_exist}
    for top in sorted({name.partition("/")[0] for name in files if "/" in name} - shared):
        if any((folder / top).glob("*")):
            raise UsageError(f"{folder / top} already holds files; name a new folder")


@contextmanager
def written(folder: Path, files: Mapping[str, File]) -> Iterator[None]:
    """If that or the body fails, what was made here is removed again."""
    with ExitStack() as undo:

        def make_folder(path: Path, mode: int = 0o777) -> None:
            if not path.is_dir():
                make_folder(path.parent)
                path.mkdir(mode)
                undo.callback(_quietly, path.rmdir)

        for name, (content, mode, is_given, may_exist) in files.items():
            path = folder / name
            if name.endswith("/"):
                make_folder(path, mode or 0o777)
            elif not (may_exist and os.path.lexists(path)):
                make_folder(path.parent)
                path.touch(mode or ORDINARY, exist_ok=False)
                undo.callback(_quietly, path.unlink)
                path.write_bytes(content)
                if is_given:
                    give(path)
        yield
        undo.pop_all()


def give(path: Path) -> None:
    path.parent.chmod(0o755)
    path.chmod(0o644)


def _quietly(remove: Callable[[], None]) -> None:
    with suppress(OSError):
        remove()
