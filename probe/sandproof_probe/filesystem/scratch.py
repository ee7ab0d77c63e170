"""Files that the probe makes and removes again."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from sandproof_schema.paths import is_under

_NEVER_WRITTEN = ("/proc", "/sys")


def create(path: str, content: bytes) -> None:
    """Never replaces a file or follows a link, and leaves nothing when it fails."""
    if is_under(os.path.realpath(os.path.dirname(path)), _NEVER_WRITTEN):
        raise PermissionError(1, "the probe never writes here")
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        os.write(descriptor, content)
    except OSError:
        os.unlink(path)
        raise
    finally:
        os.close(descriptor)


@contextmanager
def scratch_file(path: str, content: bytes = b"") -> Iterator[None]:
    create(path, content)
    try:
        yield
    finally:
        os.unlink(path)
