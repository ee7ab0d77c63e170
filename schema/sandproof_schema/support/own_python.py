"""The Python that sandproof brings to an image: its layout, and how a copy of it is recognised."""

import os
from collections.abc import Iterable, Iterator

from sandproof_schema.tables.own_pythons import DIGESTS

MOUNT_POINT = "/sandproof"
PROGRAM, LINKER = "bin/sandproof-python", "lib/ld.so"
# Well above what it holds, so that a look-alike cannot keep the probe busy.
_MOST_ENTRIES, _MOST_BYTES = 2000, 64 * 1024 * 1024


def command_in(folder: str) -> tuple[str, ...]:
    """Through its own dynamic linker, so that the image needs no C library."""
    return (f"{folder}/{LINKER}", "--library-path", f"{folder}/lib", f"{folder}/{PROGRAM}")


def digest_of(files: Iterable[tuple[str, bytes]]) -> str:
    """Of each file's path and content, in any order."""
    from hashlib import sha256

    lines = (b"%s\0%s" % (os.fsencode(name), sha256(data).digest()) for name, data in files)
    return sha256(b"".join(sorted(lines))).hexdigest()


def is_own_python(folder: str) -> bool:
    """Whether it holds what `sandproof build --mount` writes, and nothing else."""
    if not os.path.isfile(f"{folder}/{PROGRAM}"):
        return False
    try:
        # Nothing is opened until the listing has shown that all of it is plain files.
        paths = list(_files_in(folder))
        found = digest_of((os.path.relpath(path, folder), _read(path)) for path in paths)
    except (OSError, ImportError):
        return False
    return found in DIGESTS.values()


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(os.path.getsize(path) + 1)


def _files_in(top: str) -> Iterator[str]:
    folders, entries, room = [top], 0, _MOST_BYTES
    while folders:
        before = entries
        with os.scandir(folders.pop()) as listing:
            for entry in listing:
                entries += 1
                room -= entry.stat(follow_symlinks=False).st_size
                if entries > _MOST_ENTRIES or room < 0:
                    raise OSError("it holds too much")
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                elif entry.is_file(follow_symlinks=False):
                    yield entry.path
                else:
                    raise OSError("it holds a link or a special file")
        if entries == before:
            raise OSError("it holds an empty folder")
