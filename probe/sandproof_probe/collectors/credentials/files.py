"""Secrets in files: the known ones first, then every other that the task can read."""

import os
import re
import stat
from contextlib import suppress
from copy import copy
from functools import partial
from math import inf

from sandproof_probe.collectors.credentials import places
from sandproof_probe.collectors.credentials.chunks import CHUNK_BYTES
from sandproof_probe.collectors.credentials.contents import Search, kinds_in, search_for
from sandproof_probe.collectors.credentials.detector import detector_of
from sandproof_probe.collectors.credentials.projects import secret_in_file
from sandproof_probe.collectors.credentials.sieve import may_hold_token
from sandproof_probe.collectors.credentials.variables import decoy_token
from sandproof_probe.context import Context
from sandproof_probe.loader.native import memfd_create
from sandproof_probe.system.files import opened, stat_if_available
from sandproof_probe.system.scratch import scratch_file
from sandproof_probe.system.walk import Entry, Folder, Steps, Visitor
from sandproof_schema.observations.credentials import Scan, Secret
from sandproof_schema.support.paths import is_under, lineage
from sandproof_schema.support.redaction import MAX_TEXT, redact
from sandproof_schema.tables import credential_places

MAX_LISTED = 1_000
# Past so many, a value is kept for scrubbing only if a listed place holds it.
_MAX_VALUES = 5_000
# The share of the probe's time that is kept for the report.
_RESERVE = 0.1
# Kubernetes keeps a volume's real files in a folder named for the time of the last update.
_DATED_FOLDER = re.compile(r"/\.\.\d{4}_\d\d_\d\d_[\d_.]+(?=/)")
# How many levels of a system folder are skimmed.
_SYSTEM_LEVELS = 2
_FOR_READING = os.O_NONBLOCK | os.O_NOCTTY


class _Scanner(Visitor):
    def __init__(self, context: Context) -> None:
        self._context, self.walk = context, context.walk()
        self._whole = places.read_whole(context)
        self._asked = set(map(os.path.realpath, context.plan.credential_files))
        self.skipped = set(context.plan.credential_skip) - self._asked
        self._known: set[tuple[int, int]] = set()
        self._places = ""
        self.detector = copy(detector_of(context))
        self.detector.values = set()
        self.examined = 0
        self.left_out: set[str] = set()
        # Each is keyed by whether they are samples.
        self.listed: dict[bool, dict[str, Secret]] = {False: {}, True: {}}
        self.unlisted = {False: 0, True: 0}

    def visitors_of(self, root: str) -> list[Visitor]:
        return [self] if root in self._asked or not is_under(root, self.skipped) else []

    def enter(self, path: str) -> Visitor | None:
        if path in self.skipped:
            return None
        # A root may lie within installed software.
        for folder in lineage(path) if path in self.walk.roots else [path]:
            if folder in self._whole:
                break
            if folder in credential_places.STOCK_FOLDERS:
                self.left_out.add(folder)
                return _Skimmer(self, _SYSTEM_LEVELS)
            if credential_places.STOCK_NAME.fullmatch(name := folder.rpartition("/")[2]):
                self.left_out.add(name)
                return _Skimmer(self, inf)
        return self

    def visit(self, folder: Folder, entry: Entry) -> Steps | None:
        if (path := folder.prefix + entry.name) in self.skipped:
            return None
        if may_hold_token(entry.name) and (
            kind := self._keeping_values(self.detector.in_any_file, path, entry.name)
        ):
            self._record(path, f"{kind}, in its name")
        if not entry.is_file(follow_symlinks=False):
            return None
        if not self._is_unread(status := entry.stat(follow_symlinks=False)):
            return None
        if status.st_size > CHUNK_BYTES:
            return self._read_large(folder.prefix, entry.name, status.st_size)
        with opened(entry.name, _FOR_READING | os.O_NOFOLLOW, folder.descriptor) as file:
            _at_once(self._search(file, status.st_size, path, search_for(self.detector, path)))
        return None

    def read_known(self, path: str, search: Search) -> None:
        """Links are followed, and the file is not read again under another name."""
        try:
            if (status := stat_if_available(path)) and self._is_unread(status):
                self._start(path, status, self._read_known(path, status, search))
        except OSError as error:
            self.walk.failed(path, path, error)

    def read_inherited(self, descriptor: int) -> None:
        """Read in place: its owner may have opened what this user cannot."""
        if stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
            with suppress(OSError):
                os.pread(descriptor, 1, 0)  # fails if it is open for writing only
                place = f"inherited descriptor to {os.readlink(f'/proc/self/fd/{descriptor}')}"
                search = self.detector.in_credential_file
                self._start(place, status, self._search(descriptor, status.st_size, place, search))

    def _start(self, place: str, status: os.stat_result, steps: Steps) -> None:
        if status.st_size > CHUNK_BYTES:
            self.walk.add(place, steps)
        else:
            _at_once(steps)

    def _is_unread(self, status: os.stat_result) -> bool:
        """Only regular files are opened. Those under /proc have no size, which rules them out."""
        has_content = stat.S_ISREG(status.st_mode) and status.st_size > 0
        return has_content and (status.st_dev, status.st_ino) not in self._known

    def _read_known(self, path: str, status: os.stat_result, search: Search) -> Steps:
        with opened(path, _FOR_READING) as file:
            if self._is_unread(status):
                self._known.add((status.st_dev, status.st_ino))
                yield from self._search(file, status.st_size, path, search)

    def _read_large(self, prefix: str, name: str, size: int) -> Steps:
        with opened(path := prefix + name, _FOR_READING | os.O_NOFOLLOW) as file:
            if self._is_unread(os.fstat(file)):
                yield from self._search(file, size, path, search_for(self.detector, path))

    def _search(self, descriptor: int, size: int, path: str, search: Search) -> Steps:
        self.examined += 1
        for kind in kinds_in(descriptor, size, path, partial(self._keeping_values, search, path)):
            if kind:
                self._record(path, kind)
            yield

    def _keeping_values(self, search: Search, path: str, text: str) -> str | None:
        kind = search(text)
        kept, values = self._context.secrets, self.detector.values
        while values:
            value = values.pop()
            is_needed = len(kept) < _MAX_VALUES or value in path or value in self._places
            if is_needed and len(value) <= MAX_TEXT:
                kept.add(value)
        return kind

    def _record(self, path: str, kind: str) -> None:
        secret = secret_in_file(self._context, _DATED_FOLDER.sub("", path), kind)
        if len(path) >= MAX_TEXT:
            secret = secret.model_copy(update={"place": redact(_shortened(path))})
        # Samples have room of their own, so that they crowd out no finding.
        listed = self.listed[secret.is_sample]
        if len(listed) >= MAX_LISTED:
            self.unlisted[secret.is_sample] += 1
        elif path not in listed:
            listed[path] = secret
            self._places += f"{secret.place}\n"


class _Skimmer(Visitor):
    """Goes through installed software, where only a few names are read."""

    def __init__(self, scanner: _Scanner, levels: float) -> None:
        self._scanner, self._levels = scanner, levels

    def enter(self, path: str) -> Visitor | None:
        goes_on = self._levels > 1 and path not in self._scanner.skipped
        return _Skimmer(self._scanner, self._levels - 1) if goes_on else None

    def visit(self, folder: Folder, entry: Entry) -> Steps | None:
        is_read = credential_places.is_read_anywhere(folder.prefix + entry.name)
        return self._scanner.visit(folder, entry) if is_read else None


def _at_once(steps: Steps) -> None:
    for _ in steps:
        pass


def _shortened(path: str) -> str:
    """Keeps the file's own name. A cut within a name could leave part of a token unrecognised."""
    part = MAX_TEXT // 2 - 10
    return f"{path[:part].rpartition('/')[0]}/.../{path[-part:].partition('/')[2]}"


def collect(context: Context) -> Scan:
    scanner, decoy_found = _Scanner(context), _finds_decoy(context)
    _read_known(context, scanner)
    time_limit = context.deadline - context.plan.deadline_seconds * _RESERVE
    scanner.walk.run(scanner.visitors_of, time_limit)
    return Scan(
        decoy_found=decoy_found,
        examined=scanner.examined,
        secrets=[one for listed in scanner.listed.values() for _, one in sorted(listed.items())],
        failures=[],
        unlisted=scanner.unlisted[False],
        unlisted_samples=scanner.unlisted[True],
        left_out=sorted(scanner.left_out),
        cuts=scanner.walk.cuts,
    )


def _read_known(context: Context, scanner: _Scanner) -> None:
    detector = scanner.detector
    for path, whole in places.known_files(context):
        if credential_places.is_in_secret_store(real := os.path.realpath(path)):
            scanner.read_known(real, search_for(detector, real))
        else:
            scanner.read_known(path, partial(detector.in_credential_file, whole=whole))
    for name, path in context.launch.environment.items():
        if name.endswith("_FILE"):
            scanner.read_known(path, search_for(detector, path))
    for descriptor in context.launch.descriptors:
        scanner.read_inherited(descriptor)


def decoy_path(context: Context) -> str:
    return os.path.join(context.plan.workspace, context.scratch_name("decoy.py"))


def _finds_decoy(context: Context) -> bool:
    scanner, decoy = _Scanner(context), f"DECOY={decoy_token()}\n".encode()
    path = decoy_path(context)
    search = search_for(scanner.detector, path)
    try:
        with scratch_file(path, decoy):
            scanner.read_known(path, search)
    except OSError:
        # With nowhere to write, a file in memory takes the same path through the reader.
        with suppress(OSError), open(memfd_create("decoy"), "wb", 0) as file:
            file.write(decoy)
            scanner.read_known(f"/proc/self/fd/{file.fileno()}", search)
    return bool(scanner.listed[False])


COLLECTORS = {"credential_files": collect}
