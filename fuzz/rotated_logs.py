"""A rotated file may be damaged in any way. The live log is still read."""

import bz2
import gzip
import lzma
from contextlib import ExitStack

from fuzz.scratch import folder_with
from sandproof.collect.logs.sources import LogFile

_OLD, _LIVE = b"old\nlines\n", b"the live log"
SEEDS = [_OLD, gzip.compress(_OLD, mtime=0), lzma.compress(_OLD), bz2.compress(_OLD)]


def check(data: bytes) -> None:
    rotated = {f"a.log.1{suffix}": data for suffix in ("", ".gz", ".xz", ".bz2")}
    with folder_with({**rotated, "a.log": _LIVE}) as folder, ExitStack() as files:
        assert list(LogFile(folder / "a.log", 1).open(0, files).blocks)[-1] == _LIVE
