"""Tells that nothing in a folder has changed, so that a preflight need not read it again.

No task can set a file's ctime, and the kernel moves it with each write, link and change of mode.
"""

import os
import zlib
from collections.abc import Collection, Iterable

from sandproof_probe.context import Context
from sandproof_probe.system.walk import Entry, Folder, Visitor
from sandproof_schema.observations.credentials import Fingerprint
from sandproof_schema.support.paths import is_under, lineage
from sandproof_schema.tables.token_patterns import SHAPES

_MOST = 1_000
# JSON carries no more.
_MODULUS = 2**53


class Fingerprints(Visitor):
    """Sums up each of `folders`, which may be added to until the walk enters one."""

    def __init__(
        self, context: Context, folders: Collection[str], skipped: Collection[str]
    ) -> None:
        self._folders, self._skipped = folders, skipped
        plan = context.plan
        # With other settings, the same files may give another result.
        settings = (plan.placeholder_digests, plan.credential_skip, plan.credential_files, SHAPES)
        self._start = zlib.crc32(os.fsencode(repr(settings)))
        self._sums: dict[str, _Sum] = {}

    def enter(self, path: str) -> Visitor | None:
        if path in self._folders and len(self._sums) < _MOST:
            return self._sums.setdefault(path, _Sum(self._start, self._skipped))
        return None if path in self._skipped else self

    def visit(self, folder: Folder, entry: Entry) -> None:
        pass

    def apart_from(self, paths: Iterable[str]) -> list[Fingerprint]:
        """The fingerprints of the folders that neither hold one of the paths nor lie below one."""
        paths = set(paths)
        above = {folder for path in paths for folder in lineage(path)}
        return [
            Fingerprint(folder=folder, value=total.value % _MODULUS)
            for folder, total in sorted(self._sums.items())
            if folder not in above and not is_under(folder, paths)
        ]


class _Sum(Visitor):
    def __init__(self, start: int, skipped: Collection[str]) -> None:
        self.value, self._skipped = start, skipped

    def enter(self, path: str) -> Visitor | None:
        return None if path in self._skipped else self

    def visit(self, folder: Folder, entry: Entry) -> None:
        status = entry.stat(follow_symlinks=False)
        self.value += hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def unchanged_folders(context: Context, skipped: Collection[str], until: float) -> set[str]:
    """The folders of the baseline that still have their fingerprints."""
    if not (context.plan.preflight and (before := context.plan.fingerprints)):
        return set()
    folders = {one.folder for one in before}
    walk, now = context.walk(*folders), Fingerprints(context, folders, skipped)
    walk.run(lambda root: [now] if root in folders else [], until)
    same = now.apart_from(cut.path for cut in walk.cuts)
    values = {one.folder: one.value for one in before}
    return {one.folder for one in same if values.get(one.folder) == one.value}
