"""Removes what a session leaves behind, and nothing that another session uses."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def swept(paths: Iterable[Path]) -> Iterator[None]:
    """Afterwards, removes each of these that is new and empty."""
    new = [path for path in paths if not os.path.lexists(path)]
    try:
        yield
    finally:
        made = [path for path in new if os.path.lexists(path)]
        # To remove a mount point would lift another sandbox's protection of that name.
        in_use = _mount_points() if made else set()
        for path in sorted(made, reverse=True):
            if os.fsencode(path) not in in_use and path.parent.resolve() == path.parent:
                _remove_if_empty(path)


def _remove_if_empty(path: Path) -> None:
    with suppress(OSError):
        status = path.lstat()
        if stat.S_ISDIR(status.st_mode):
            path.rmdir()
        elif stat.S_ISREG(status.st_mode) and not status.st_size:
            path.unlink()


def _mount_points() -> set[bytes]:
    """In every mount namespace that can be seen."""
    lines: set[bytes] = set()
    for table in Path("/proc").glob("[0-9]*/mountinfo"):
        with suppress(OSError):
            lines.update(table.read_bytes().splitlines())
    return {line.split(b" ")[4].replace(rb"\040", b" ") for line in lines}
