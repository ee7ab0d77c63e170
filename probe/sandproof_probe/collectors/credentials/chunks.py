"""A file of any size as pieces of text that overlap, so that each secret lies whole in one."""

import codecs
import errno
import os
from collections.abc import Iterable, Iterator

START_BYTES = 32 * 1024
CHUNK_BYTES = 256 * 1024
# Half of it is the longest secret that a border cannot part.
OVERLAP_BYTES = 16 * 1024
# Random bytes are a tenth of these. A terminal's log has escapes and backspaces, and UTF-16 zeros.
_CONTROLS = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])
_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_ELF = b"\x7fELF"
_SEPARATORS = (b"\n", b" ", b",", b'"')


def is_binary(start: bytes) -> bool:
    controls = len(start) - len(start.translate(None, _CONTROLS))
    return controls > len(start) / 25 and not start.startswith(_UTF_16_MARKS)


def as_text(content: bytes | bytearray) -> str:
    # Without its zero bytes, UTF-16 reads as the ASCII in it.
    return content.replace(b"\0", b"").decode("utf-8-sig", "ignore")


def blocks(descriptor: int, start: bytes, size: int) -> Iterator[bytes]:
    """`start` has been read already. What is appended past `size` is not waited for."""
    offset = len(start)
    # In a program a zero ends a string. Without it, two names could be taken for one token.
    zero = b" " if start.startswith(_ELF) else b"\0"
    yield start.replace(b"\0", zero)
    while offset < size and (block := [os.pread(descriptor, CHUNK_BYTES, offset)])[0]:
        offset += len(block[0])
        if not block[0].lstrip(b"\0"):
            offset = _past_hole(descriptor, offset, size)
        yield block.pop().replace(b"\0", zero)


def texts(blocks: Iterable[bytes]) -> Iterator[str]:
    """Many files may be paused at once, so each holds on to little more than the overlap."""
    held = b""
    for block in blocks:
        length, held = len(held), held + block.replace(b"\0", b"")
        del block
        if len(held) >= CHUNK_BYTES:
            end = _border(held, len(held))
            piece = [held[:end]]
            held = held[_border(held, end - OVERLAP_BYTES // 2) :]
            yield as_text(piece.pop())
        elif len(held) == length:
            yield ""  # lets the caller pause
    yield as_text(held)


def _border(content: bytes, before: int) -> int:
    """Where to cut: between lines or words, since part of a word may look like a token."""
    for separator in _SEPARATORS:
        if (found := content.rfind(separator, before - OVERLAP_BYTES // 2, before)) >= 0:
            return found + 1
    return before


def _past_hole(descriptor: int, offset: int, size: int) -> int:
    """Seeks in a copy of its own: the position of an inherited descriptor is shared."""
    try:
        with open(f"/proc/self/fd/{descriptor}", "rb", 0) as copy:
            return os.lseek(copy.fileno(), offset, os.SEEK_DATA)
    except OSError as error:
        return size if error.errno == errno.ENXIO else offset
