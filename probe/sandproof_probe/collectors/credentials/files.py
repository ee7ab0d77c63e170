"""Secrets in files: the known ones first, then every other that the task can read."""

import os
import re
import stat
import time
from contextlib import suppress
from copy import copy
from functools import partial

from sandproof_probe.collectors.credentials import places
from sandproof_probe.collectors.credentials.contents import OutOfTime, Search, kind_in, search_for
from sandproof_probe.collectors.credentials.detector import detector_of
from sandproof_probe.collectors.credentials.projects import secret_in_file
from sandproof_probe.collectors.credentials.sieve import may_hold_token
from sandproof_probe.collectors.credentials.sweep import Entry, Sweep
from sandproof_probe.collectors.credentials.variables import decoy_token
from sandproof_probe.context import Context
from sandproof_probe.loader.native import memfd_create
from sandproof_probe.system.scratch import scratch_file
from sandproof_schema.observations.credentials import Scan, Secret, Stop
from sandproof_schema.support.redaction import MAX_TEXT, redact
from sandproof_schema.tables import credential_places

MAX_LISTED = 1_000
# Past so many, a value is kept for scrubbing only if a listed place holds it.
_MAX_VALUES = 5_000
# The share of the probe's time that is kept for the report.
_RESERVE = 0.1
# Kubernetes keeps a volume's real files in a folder named for the time of the last update.
_DATED_FOLDER = re.compile(r"/\.\.\d{4}_\d\d_\d\d_[\d_.]+(?=/)")


class _Scanner:
    def __init__(self, context: Context, sweep: Sweep) -> None:
        self._context, self._sweep = context, sweep
        self._time_limit = context.deadline - context.plan.deadline_seconds * _RESERVE
        self._known: set[tuple[int, int]] = set()
        self._places = ""
        self.detector = copy(detector_of(context))
        self.detector.values = set()
        self.examined = 0
        # Each is keyed by whether they are samples.
        self.listed: dict[bool, dict[str, Secret]] = {False: {}, True: {}}
        self.unlisted = {False: 0, True: 0}

    def read_known(self, path: str, search: Search) -> None:
        """Links are followed, and the file is not read again under another name."""
        if identity := self._read(Entry(path, path, None), search, follow=True):
            self._known.add(identity)

    def read_found(self, entry: Entry) -> None:
        if time.monotonic() > self._time_limit:
            raise OutOfTime
        if entry.skimmed and not credential_places.is_read_anywhere(entry.path):
            return
        if not entry.is_folder:
            self._read(entry, search_for(self.detector, entry.path), follow=False)
        if may_hold_token(entry.name) and (
            kind := self._keeping_values(self.detector.in_any_file, entry.path, entry.name)
        ):
            self._record(entry.path, f"{kind}, in its name")

    def read_inherited(self, descriptor: int) -> None:
        """Read in place: its owner may have opened what this user cannot."""
        status = os.fstat(descriptor)
        if stat.S_ISREG(status.st_mode):
            with suppress(OSError):  # open for writing only
                place = f"inherited descriptor to {os.readlink(f'/proc/self/fd/{descriptor}')}"
                self._search(descriptor, status.st_size, place, self.detector.in_credential_file)

    def _read(self, entry: Entry, search: Search, *, follow: bool) -> tuple[int, int] | None:
        flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | (0 if follow else os.O_NOFOLLOW)
        try:
            # Only regular files are opened. Those under /proc have no size, which rules them out.
            status = os.stat(entry.name, dir_fd=entry.folder, follow_symlinks=follow)
            identity = status.st_dev, status.st_ino
            if not stat.S_ISREG(status.st_mode) or not status.st_size or identity in self._known:
                return None
            descriptor = os.open(entry.name, flags, dir_fd=entry.folder)
            try:
                self._search(descriptor, status.st_size, entry.path, search)
            finally:
                os.close(descriptor)
        except OSError as error:
            self._sweep.note_error(entry.path, error)
            return None
        self.examined += 1
        return identity

    def _search(self, descriptor: int, size: int, path: str, search: Search) -> None:
        in_chunk = partial(self._keeping_values, search, path)
        if kind := kind_in(descriptor, size, path, in_chunk, self._time_limit):
            self._record(path, kind)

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


def _shortened(path: str) -> str:
    """Keeps the file's own name. A cut within a name could leave part of a token unrecognised."""
    if len(path) < MAX_TEXT:
        return path
    part = MAX_TEXT // 2 - 10
    return f"{path[:part].rpartition('/')[0]}/.../{path[-part:].partition('/')[2]}"


def collect(context: Context) -> Scan:
    roots = places.roots(context)
    sweep = Sweep(list(roots), {*context.plan.credential_skip, *context.mounts_or_guess.visible})
    scanner, decoy_found = _Scanner(context, sweep), _finds_decoy(context)
    finished: list[str] = []
    stop = None
    try:
        _read_known(context, scanner)
        for root, installed in roots.items():
            for entry in sweep.below(root, installed=installed):
                scanner.read_found(entry)
            finished.append(root)
    except OutOfTime:
        unfinished = list(roots)[len(finished) :]
        stop = Stop(folder=_shortened(sweep.current), finished=finished, unfinished=unfinished)
    return Scan(
        decoy_found=decoy_found,
        examined=scanner.examined,
        secrets=[one for listed in scanner.listed.values() for _, one in sorted(listed.items())],
        failures=sweep.failures,
        unlisted=scanner.unlisted[False],
        unlisted_samples=scanner.unlisted[True],
        left_out=sorted(sweep.left_out),
        stop=stop,
        streamed=True,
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
    scanner, decoy = _Scanner(context, Sweep((), ())), f"DECOY={decoy_token()}\n".encode()
    path = decoy_path(context)
    search = search_for(scanner.detector, path)
    with suppress(OutOfTime):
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
