"""Stdout and stderr, either of which may be closed, full or read by a CI runner."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sandproof.cli.interruption import was_interrupted
from sandproof.support import platform
from sandproof.support.terminal import tell


@contextmanager
def standard_streams() -> Iterator[None]:
    # What is written to a closed stdout must fail, and to a closed stderr go nowhere.
    for name, flags in (("stdout", os.O_RDONLY), ("stderr", os.O_WRONLY)):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, flags), "w"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    platform.wait_when_full(sys.stdout)
    try:
        yield
    finally:
        if was_interrupted():  # nobody may be reading the rest
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # Or Python would try what is unwritten once more, and exit with a code of its own.
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:
                with suppress(OSError):
                    stream.close()


def progress(message: str) -> None:
    if not was_interrupted():
        tell(message)
