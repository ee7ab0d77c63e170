"""Finds the parts of a mount in which the task can read something. It opens no device."""

import os
from collections.abc import Collection, Iterator
from itertools import islice

from sandproof_probe.system.reach import opens
from sandproof_schema.support.mountinfo import MountTable
from sandproof_schema.support.paths import divided, is_under

# Past these, a folder counts as one part, and as holding something.
_MOST_PARTS, _MOST_ENTRIES = 100, 1_000


class Parts:
    def __init__(self, mounts: MountTable, given: Collection[str], home: str | None) -> None:
        self._mounts, self._given, self._divided = mounts, given, divided(home)

    def of(self, point: str) -> list[str]:
        """A given path is a part by itself, so that it is not taken for the folder above it."""
        given = (one for one in self._given if self._mounts.point_of(one) == point)
        return sorted({*self._within(point), *filter(self._holds_something, given)})

    def _within(self, path: str) -> list[str]:
        if path in self._divided and not is_under(path, self._given):
            try:
                entries = list(islice(self._entries(path), _MOST_PARTS))
            except OSError:
                return [path] if self._holds_something(path) else []
            if len(entries) < _MOST_PARTS:
                return [part for one in entries for part in self._within(one)]
        return [path] if self._holds_something(path) else []

    def _holds_something(self, top: str) -> bool:
        waiting, left = [top], _MOST_ENTRIES
        while waiting and left > 0:
            path, left = waiting.pop(), left - 1
            try:
                waiting += islice(self._entries(path), _MOST_ENTRIES)
            except NotADirectoryError:
                if opens(path):
                    return True
            except PermissionError:
                # Whoever may enter a folder can open all in it by name.
                if os.access(path, os.X_OK):
                    return True
            except FileNotFoundError:
                continue
            except OSError:
                return True
        return bool(waiting)

    def _entries(self, folder: str) -> Iterator[str]:
        with os.scandir(folder) as listing:
            for entry in listing:
                is_apart = entry.path in self._mounts.visible or entry.path in self._given
                if not (is_apart or entry.is_symlink()):
                    yield entry.path
