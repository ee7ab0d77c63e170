"""What git would say of a working tree's files."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from math import inf

from sandproof_probe.git import index
from sandproof_probe.git.encoding import PIECE_BYTES, Damaged, reading
from sandproof_probe.git.pack import HELD_BYTES
from sandproof_probe.git.store import Store
from sandproof_probe.system.files import available_names, settings_in, size_of
from sandproof_probe.system.memory import NoRoom
from sandproof_schema.support.paths import lineage

# A larger file is taken to have changed.
_MOST_HASHED = 64 * 1024 * 1024


def git_folder(checkout: str) -> str:
    """In a worktree or a submodule, .git is a file that names the real folder."""
    dot_git = os.path.join(checkout, ".git")
    pointer = settings_in(dot_git)
    if pointer.startswith("gitdir:"):
        return os.path.normpath(os.path.join(checkout, pointer.removeprefix("gitdir:").strip()))
    is_bare = checkout.endswith(".git") and not os.path.lexists(dot_git)
    return checkout if is_bare else dot_git


def common_folder(folder: str) -> str:
    """A linked worktree's git folder shares this one's objects, references and config."""
    return os.path.normpath(os.path.join(folder, settings_in(f"{folder}/commondir").strip()))


def entries_of(tree: bytes | bytearray, id_bytes: int) -> Iterator[tuple[bytes, bytes]]:
    """Each name, and the id of what it stands for."""
    for entry in re.finditer(rb"(?s)\d+ ([^\0]*)\0(.{%d})" % id_bytes, tree):
        yield bytes(entry[1]), bytes(entry[2])


class Checkout:
    def __init__(self, top: str) -> None:
        self._top, self._folder = top, git_folder(top)
        self._common = common_folder(self._folder)
        self._store = Store(f"{self._common}/objects", inf)
        self._committed = lru_cache(maxsize=32)(self._find_committed)

    @property
    def can_be_asked(self) -> bool:
        return any(size_of(f"{self._folder}/{name}") for name in ("HEAD", "index"))

    @property
    def is_hidden(self) -> bool:
        """There is a repository, and it is masked, closed, or outside the sandbox."""
        if self.can_be_asked or not os.path.lexists(path := f"{self._top}/.git"):
            return False
        is_open = os.path.isdir(path) and os.access(path, os.R_OK | os.X_OK)
        return not is_open or (os.path.ismount(path) and not available_names(path))

    def untracked(self, paths: Collection[str]) -> list[str]:
        """The files and folders, by their paths below the top, that the index does not show."""
        left = {os.fsencode(path): path for path in paths} if self.can_be_asked else {}
        for path, _ in self._tracked() if left else ():
            left.pop(above := path, None)
            while above := above.rpartition(b"/")[0]:
                left.pop(above, None)
        return list(left.values())

    def folders(self) -> set[str] | None:
        """The folders below the top that hold a tracked file. None if the index cannot be read."""
        if not os.path.lexists(f"{self._folder}/index"):  # nothing was ever added
            return set()
        try:
            tracked = index.tracked(self._folder, self._store.id_bytes)
            parents = {path.rpartition(b"/")[0] for path, _ in tracked}
        except (OSError, Damaged):
            return None
        return {one for parent in parents for one in lineage(os.fsdecode(parent))} - {"/"}

    def is_unchanged(self, path: str) -> bool:
        """Whether git tracks it, and it is as in the index and in the last commit."""
        name = os.fsencode(path)
        with suppress(OSError, Damaged, NoRoom), reading(f"{self._top}/{path}") as file:
            for content_id in self._ids_of(file):
                if _key(name, content_id) in self._keys:
                    return self._committed(name) in (content_id, None)
        return False

    def _ids_of(self, file: int) -> Iterator[bytes]:
        if (size := os.fstat(file).st_size) > _MOST_HASHED:
            return
        pieces = (os.pread(file, PIECE_BYTES, at) for at in range(0, size, PIECE_BYTES))
        yield self._store.id_of(size, pieces)
        if size <= HELD_BYTES:
            # Git may have changed the line ends as it checked the file out.
            content = os.pread(file, size, 0).replace(b"\r\n", b"\n")
            yield self._store.id_of(len(content), [content])

    def _tracked(self) -> index.Tracked:
        with suppress(OSError, Damaged):
            yield from index.tracked(self._folder, self._store.id_bytes)

    @cached_property
    def _keys(self) -> bytearray:
        """Eight bytes a file, where a set would take a hundred."""
        keys = bytearray()
        for path, content_id in self._tracked():
            keys += _key(path, content_id)
        return keys

    def _find_committed(self, path: bytes) -> bytes | None:
        """Its id in the last commit. Empty if that lacks it, and None if that cannot be read."""
        if not path:
            commit = self._store.find(head) if (head := self._head()) else None
            found = re.match(rb"tree ([0-9a-f]{40}(?:[0-9a-f]{24})?)\n", commit or b"")
            return bytes.fromhex(found[1].decode()) if found else None
        folder, _, name = path.rpartition(b"/")
        if not (tree_id := self._committed(folder)):
            return tree_id
        if (tree := self._store.find(tree_id)) is None:
            return None
        entries = entries_of(tree, self._store.id_bytes)
        return next((entry_id for one, entry_id in entries if one == name), b"")

    def _head(self) -> bytes | None:
        head = settings_in(f"{self._folder}/HEAD").strip()
        if (branch := head.removeprefix("ref: ")) != head:
            packed = settings_in(f"{self._common}/packed-refs", HELD_BYTES)
            line = packed.partition(f" {branch}\n")[0].rpartition("\n")[2]
            head = settings_in(f"{self._common}/{branch}").strip() or line
        return bytes.fromhex(head) if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", head) else None


def _key(path: bytes, content_id: bytes) -> bytes:
    return hash((path, content_id)).to_bytes(8, "big", signed=True)
