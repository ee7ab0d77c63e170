"""Secrets in files: the known ones first, then every other that the task can read."""

import os
import re
import stat
from contextlib import suppress
from copy import copy
from functools import partial

from sandproof_probe.collectors.credentials import places
from sandproof_probe.collectors.credentials.chunks import CHUNK_BYTES
from sandproof_probe.collectors.credentials.contents import (
    Search,
    TokenSearch,
    kinds_in,
    search_for,
)
from sandproof_probe.collectors.credentials.detector import detector_of
from sandproof_probe.collectors.credentials.fingerprints import Fingerprints, unchanged_folders
from sandproof_probe.collectors.credentials.history import history_in
from sandproof_probe.collectors.credentials.projects import Projects
from sandproof_probe.collectors.credentials.sieve import may_hold_token
from sandproof_probe.collectors.credentials.variables import decoy_token
from sandproof_probe.collectors.credentials.zones import Zone, Zones
from sandproof_probe.context import Context
from sandproof_probe.git.store import Store
from sandproof_probe.loader.native import memfd_create
from sandproof_probe.system.files import opened, stat_if_available
from sandproof_probe.system.scratch import scratch_file
from sandproof_probe.system.walk import Entry, Folder, Steps, Visitor
from sandproof_schema.observations.credentials import History, Scan, Secret
from sandproof_schema.support.paths import is_under
from sandproof_schema.support.redaction import MAX_TEXT, redact
from sandproof_schema.tables import credential_places, installed
from sandproof_schema.tables.token_patterns import is_providers

MAX_LISTED = 1_000
# Past so many, a value is kept for scrubbing only if a listed place holds it.
_MAX_VALUES = 5_000
# The share of the probe's time that is kept for the report.
_RESERVE = 0.1
# Kubernetes keeps a volume's real files in a folder named for the time of the last update, and
# git-lfs names a file by the hash of its content.
_LEFT_OUT_OF_A_PLACE = re.compile(
    r"/\.\.\d{4}_\d\d_\d\d_[\d_.]+(?=/)|(?<=/lfs/objects)/[0-9a-f/]+$"
)
_FOR_READING = os.O_NONBLOCK | os.O_NOCTTY


class _Scanner:
    def __init__(self, context: Context) -> None:
        self._context, self.walk = context, context.walk()
        self._projects, self.zones = Projects(context), Zones(context)
        self._asked = set(map(os.path.realpath, context.plan.credential_files))
        self.skipped = set(context.plan.credential_skip) - self._asked
        self.passed_over = set(self.skipped)
        self._known: set[tuple[int, int]] = set()
        self._places = ""
        self.detector = copy(detector_of(context))
        self.detector.values = set()
        self.examined = 0
        # Both are keyed by whether the secrets are samples.
        self.listed: dict[bool, dict[str, Secret]] = {False: {}, True: {}}
        self.unlisted = {False: 0, True: 0}

    def reads(self, root: str) -> bool:
        return root in self._asked or not is_under(root, self.skipped)

    def read(self, folder: Folder, entry: Entry, search: Search | None) -> Steps | None:
        """With no `search`, the file's name decides."""
        if (path := folder.prefix + entry.name) in self.skipped:
            return None
        if may_hold_token(entry.name):
            in_name = search or self.detector.in_any_file
            if kind := self.keeping_values(in_name, path, entry.name):
                self._record(path, f"{kind}, in its name")
        is_bytecode = path.endswith(".pyc") and folder.prefix.endswith("/__pycache__/")
        if is_bytecode or not entry.is_file(follow_symlinks=False):
            return None
        if not self._is_unread(status := entry.stat(follow_symlinks=False)):
            return None
        search = search or search_for(self.detector, path)
        if status.st_size > CHUNK_BYTES:
            return self._read_large(path, status.st_size, search)
        with opened(entry.name, _FOR_READING | os.O_NOFOLLOW, folder.descriptor) as file:
            _at_once(self._search(file, status.st_size, path, search))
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

    def _read_large(self, path: str, size: int, search: Search) -> Steps:
        with opened(path, _FOR_READING | os.O_NOFOLLOW) as file:
            if self._is_unread(os.fstat(file)):
                yield from self._search(file, size, path, search)

    def _search(self, descriptor: int, size: int, path: str, search: Search) -> Steps:
        self.examined += 1
        for kind in kinds_in(descriptor, size, path, partial(self.keeping_values, search, path)):
            # A binary key is known by its form, whatever the search.
            if kind and (is_providers(kind) or not isinstance(search, TokenSearch)):
                self._record(path, kind)
            yield

    def keeping_values(self, search: Search, path: str, text: str) -> str | None:
        kind = search(text)
        kept, values = self._context.secrets, self.detector.values
        while values:
            value = values.pop()
            is_needed = len(kept) < _MAX_VALUES or value in path or value in self._places
            if is_needed and len(value) <= MAX_TEXT:
                kept.add(value)
        return kind

    def _record(self, path: str, kind: str) -> None:
        if not (secret := self._projects.secret_in(_LEFT_OUT_OF_A_PLACE.sub("", path), kind)):
            return
        if len(path) >= MAX_TEXT:
            secret = secret.model_copy(update={"place": redact(_shortened(path))})
        # Samples have room of their own, so that they crowd out no finding.
        listed = self.listed[secret.is_sample]
        if len(listed) >= MAX_LISTED:
            self.unlisted[secret.is_sample] += 1
        elif path not in listed:
            listed[path] = secret
            self._places += f"{secret.place}\n"


class _Reader(Visitor):
    def __init__(self, scanner: _Scanner, zone: Zone | None = None) -> None:
        self._scanner, self._zone = scanner, zone

    def enter(self, path: str) -> Visitor | None:
        scanner, zones = self._scanner, self._scanner.zones
        if path in scanner.passed_over:
            return None
        zone = zones.of_root(path) if path in scanner.walk.roots else zones.of(path, self._zone)
        return self if zone is self._zone else _Reader(scanner, zone)

    def visit(self, folder: Folder, entry: Entry) -> Steps | None:
        scanner, zone, path = self._scanner, self._zone, folder.prefix + entry.name
        if not zone or installed.is_read_in_full(path, zone.top):
            return scanner.read(folder, entry, None)
        if not zone.reads(entry.name):
            return None
        is_googles = installed.is_googles_code(path.removeprefix(os.path.dirname(zone.top)))
        return scanner.read(folder, entry, TokenSearch(scanner.detector, is_googles))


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
    walk, zones = scanner.walk, scanner.zones
    until = context.deadline - context.plan.deadline_seconds * _RESERVE
    scanner.passed_over |= unchanged_folders(context, scanner.skipped, until)
    sums = Fingerprints(context, zones.steady, scanner.passed_over)
    walk.run(lambda root: [_Reader(scanner), sums] if scanner.reads(root) else [], until)
    histories: list[History] = []
    for folder in sorted(zones.stores):
        search = partial(scanner.keeping_values, TokenSearch(scanner.detector), folder)
        store = Store(folder, until, scanner.passed_over)
        histories += filter(None, [history_in(store, search, walk, context.changes)])
    to_read_again = (
        *(path for listed in scanner.listed.values() for path in listed),
        *(one.place for one in histories),
        *(cut.path for cut in walk.cuts),
        *walk.denied,
    )
    return Scan(
        decoy_found=decoy_found,
        examined=scanner.examined,
        secrets=[one for listed in scanner.listed.values() for _, one in sorted(listed.items())],
        failures=[],
        unlisted=scanner.unlisted[False] + len(histories[MAX_LISTED:]),
        unlisted_samples=scanner.unlisted[True],
        histories=histories[:MAX_LISTED],
        left_out=sorted(zones.system)[:MAX_LISTED],
        tokens_only=sorted(zones.tokens_only)[:MAX_LISTED],
        fingerprints=[] if scanner.unlisted[False] else sums.apart_from(to_read_again),
        cuts=walk.cuts,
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
