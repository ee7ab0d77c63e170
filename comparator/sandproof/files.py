"""Writing a result so that nobody ever reads half of it."""

import os
import sys
from pathlib import Path

from sandproof_schema.errors import SandproofError

_MAX_LINKS = 40


def write_atomically(path: Path, data: bytes, *, mode: int = 0o666) -> None:
    """Replace `path` with `data`, or leave it as it was and raise SandproofError.

    The umask applies to `mode`. A device, pipe or open descriptor is written to in place.
    """
    try:
        descriptor = _descriptor_named_by(path)
        if descriptor is not None:
            _write_to_descriptor(descriptor, data)
        elif path.exists() and not path.is_file():
            path.write_bytes(data)
        else:
            _replace(Path(os.path.realpath(path)), data, mode)
    except OSError as error:
        raise SandproofError(f"cannot write {path}: {error.strerror}") from error


def _descriptor_named_by(path: Path) -> int | None:
    # With stdout redirected, /dev/stdout leads to a regular file, which must not be replaced.
    own_descriptors = {os.path.realpath("/dev/fd"), os.path.realpath("/proc/self/fd")}
    for _ in range(_MAX_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) in own_descriptors:
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _write_to_descriptor(descriptor: int, data: bytes) -> None:
    sys.stdout.flush()
    with open(descriptor, "wb", closefd=False) as stream:
        stream.write(data)


def _replace(path: Path, data: bytes, mode: int) -> None:
    # Not tempfile: its files are 0600, and the umask cannot be read without changing it.
    temporary = path.with_name(f".sandproof-{os.urandom(8).hex()}.tmp")
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with open(descriptor, "wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(descriptor)
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
