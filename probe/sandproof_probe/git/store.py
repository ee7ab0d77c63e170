"""A repository's `objects` folder: packs, and loose objects (gitformat-loose)."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from glob import escape, glob
from itertools import chain

from sandproof_probe.git.encoding import Inflated, parsing, reading
from sandproof_probe.git.pack import BLOB, COMMIT, TAG, TREE, Content, Pack, Sieve, content_of
from sandproof_probe.system.files import holds_any, settings_in

_TYPES = {b"commit": COMMIT, b"tree": TREE, b"blob": BLOB, b"tag": TAG}
# A transfer that is under way, or broke off, leaves those whose names start with tmp.
_FOLDER = re.compile(r"[0-9a-f]{2}|pack|tmp_objdir-[\w-]+")
_OBJECT_FILE = re.compile(r"[0-9a-f]{38}|[0-9a-f]{62}|.+\.pack|tmp_(?:obj|pack)_\w+")


def is_store(folder: str) -> bool:
    """A store that other repositories borrow from has no HEAD, and is known by two subfolders."""
    return folder.endswith("/objects") and holds_any(folder, ("../HEAD", "info/../pack"))


def holds_objects(name: str) -> bool:
    return _OBJECT_FILE.fullmatch(name) is not None


class Store:
    def __init__(self, folder: str, until: float, passed_over: Collection[str] = ()) -> None:
        self.folder, self.until, self._passed_over = folder, until, passed_over
        config = settings_in(f"{os.path.dirname(folder)}/config")
        is_long = re.search(r'(?im)^\s*objectformat\s*=\s*"?sha256', config)
        self._hash, self.id_bytes = ("sha256", 32) if is_long else ("sha1", 20)

    def id_of(self, size: int, blob: Iterable[bytes | bytearray]) -> bytes:
        import hashlib  # It loads OpenSSL, which is slow.

        digest = hashlib.new(self._hash, b"blob %d\0" % size, usedforsecurity=False)
        for piece in blob:
            digest.update(piece)
        return digest.digest()

    def files(self, failed: Callable[[str, OSError], None], below: str = "") -> Iterator[str]:
        """Its packs and loose objects."""
        try:
            with os.scandir(folder := self.folder + below) as listing:
                for entry in (one for one in listing if one.path not in self._passed_over):
                    if _FOLDER.fullmatch(entry.name) and below.count("/") < 2 and entry.is_dir():
                        yield from self.files(failed, f"{below}/{entry.name}")
                    elif holds_objects(entry.name):
                        yield entry.path
        except OSError as error:
            failed(folder, error)

    def objects_in(self, path: str, types: Collection[int], sieve: Sieve) -> Iterator[Content]:
        """The objects of these types in a pack, or in a loose object's file."""
        with reading(path) as file:
            if not os.fstat(file).st_size:
                return
            if path.rpartition("/")[0].endswith("/pack"):
                contents = Pack(path, file, self.id_bytes, self.until).objects(types, sieve)
            else:
                contents = iter([one for kind, one in [self._loose(file)] if kind in types])
            for one in contents:
                yield one if isinstance(one, bytes | bytearray) else _parsed(one)

    def find(self, object_id: bytes) -> bytes | None:
        """The content of an object that is here, and small enough to hold."""
        name = object_id.hex()
        if os.path.exists(path := f"{self.folder}/{name[:2]}/{name[2:]}"):
            with reading(path) as file:
                content = self._loose(file)[1]
                return content if isinstance(content, bytes) else None
        for path in glob(f"{escape(self.folder)}/pack/*.pack"):
            with reading(path) as file:
                if found := Pack(path, file, self.id_bytes, self.until).find(object_id):
                    return found
        return None

    def _loose(self, file: int) -> tuple[int, Content]:
        pieces = Inflated(file, 0, self.until)
        header, _, start = next(pieces).partition(b"\0")
        kind, size = header.split(b" ")
        return _TYPES[kind], content_of(chain([start], pieces), int(size))


def _parsed(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Damage may show only as the caller takes them."""
    with parsing():
        yield from pieces
