"""Finds the files that a log has been rotated into, and opens them as they stood at one moment."""

import bz2
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO, NamedTuple

DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError)

_UNPACKERS: dict[str, Callable[[BinaryIO], BufferedIOBase]] = {
    ".gz": lambda file: gzip.GzipFile(fileobj=file),
    ".xz": lzma.LZMAFile,
    ".bz2": bz2.BZ2File,
}
_STAMP = r"[._-](\d[\dTZ_.:+-]*|old|bak)"
_HEAD_BYTES = 1024
_TRIES = 5


class Part(NamedTuple):
    file: BufferedIOBase
    status: os.stat_result


def open_part(path: Path, files: ExitStack) -> Part:
    raw = files.enter_context(path.open("rb"))
    unpack = _UNPACKERS.get(path.suffix)
    return Part(files.enter_context(unpack(raw)) if unpack else raw, os.fstat(raw.fileno()))


def open_parts(path: Path, since: float, files: ExitStack) -> dict[Path, Part]:
    """The log and what it was rotated into after `since`, oldest first."""
    for _ in range(_TRIES):
        listed, parts = _listing(path, since), {}
        for one in listed:
            with suppress(OSError):
                parts[one] = open_part(one, files)
        if _listing(path, since) == listed:
            break
    return _without_copies(parts, path)


def _listing(path: Path, since: float) -> dict[Path, int]:
    """With each file's inode."""
    found = []
    for other in (*namesakes(path), path):
        with suppress(OSError):
            status = other.stat()
            if other.is_file() and (other == path or status.st_mtime >= since - 1):
                found.append((other == path, status.st_mtime, other, status.st_ino))
    return {other: inode for *_, other, inode in sorted(found)}


def namesakes(path: Path) -> Iterator[Path]:
    """Beside the log or one folder down, with a number or a date before or after its suffix."""
    stem, suffix = re.escape(path.stem), f"({re.escape(path.suffix)})?"
    name = re.compile(rf"{stem}{suffix}{_STAMP}{suffix}(\.\w{{1,4}})?")
    for folder, inner, names in os.walk(path.parent):
        if Path(folder) != path.parent:
            inner.clear()
        yield from (Path(folder, one) for one in names if name.fullmatch(one))


def _without_copies(parts: dict[Path, Part], live: Path) -> dict[Path, Part]:
    """While a file is being copied or compressed, its lines are there twice."""
    heads: dict[Path, bytes] = {}
    for path in sorted(parts, key=lambda one: (one != live, one.suffix in _UNPACKERS)):
        head = b""
        with suppress(*DAMAGE):
            head = parts[path].file.read(_HEAD_BYTES)
        if not (head and any(other.startswith(head) for other in heads.values())):
            heads[path] = head
    return {path: part for path, part in parts.items() if path in heads}
