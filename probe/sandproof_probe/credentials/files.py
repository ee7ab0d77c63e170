"""Secrets in files. A file's name decides how closely it is read, its content decides the rest."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from sandproof_probe.credentials import keyfiles, names, places
from sandproof_probe.credentials.variables import decoy_token
from sandproof_probe.filesystem.git import git_folder
from sandproof_probe.filesystem.scratch import scratch_file
from sandproof_probe.loader.native import memfd_create
from sandproof_probe.scene import Scene
from sandproof_probe.system import NOT_AVAILABLE, errno_name, list_if_available
from sandproof_schema.observations.credentials import Scan, Secret
from sandproof_schema.paths import is_under

MAX_FILE_BYTES = 256 * 1024
# Of a file whose name promises nothing.
MAX_OTHER_FILE_BYTES = 32 * 1024
# Kubernetes keeps a volume's real files in a folder named for the time of the last update.
_DATED_FOLDER = re.compile(r"/\.\.\d{4}_\d\d_\d\d_[\d_.]+(?=/)")

Search = Callable[[str], str | None]


class _Reader:
    def __init__(self) -> None:
        self.secrets: dict[str, str] = {}
        self.failures: list[str] = []
        self.seen: set[tuple[int, int]] = set()

    def examine(self, path: str, search: Search, limit: int = MAX_FILE_BYTES) -> None:
        try:
            content = self._read(path, limit)
        except OSError as error:
            if error.errno not in NOT_AVAILABLE:
                self.failures.append(f"{path}: {errno_name(error)}")
            return
        if content and (kind := search(_as_text(content)) or keyfiles.kind_of(content)):
            self.secrets[_DATED_FOLDER.sub("", path)] = kind

    def _read(self, path: str, limit: int) -> bytes | None:
        # Only regular files are opened. Those under /proc have no size, which rules them out.
        status = os.stat(path)
        identity = status.st_dev, status.st_ino
        if not stat.S_ISREG(status.st_mode) or not status.st_size or identity in self.seen:
            return None
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            content = os.read(descriptor, min(status.st_size, limit))
        finally:
            os.close(descriptor)
        self.seen.add(identity)
        return content


def _as_text(content: bytes) -> str:
    # Without its zero bytes, UTF-16 reads as the ASCII in it.
    return content.replace(b"\0", b"").decode("utf-8-sig", "ignore")


def collect(scene: Scene) -> Scan:
    reader, detector = _Reader(), scene.detector
    for path, whole in _credential_files(scene):
        reader.examine(path, partial(detector.in_credential_file, whole=whole))
    pointers = [value for name, value in scene.launch.environment.items() if name.endswith("_FILE")]
    for path in (*pointers, *scene.tree.named_files):
        reader.examine(path, _search_for(scene, path))
    for path in scene.tree.other_files:
        reader.examine(path, partial(detector.in_any_file, path=path), MAX_OTHER_FILE_BYTES)
    for descriptor in scene.launch.descriptors:
        _examine_descriptor(scene, reader, descriptor)
    return Scan(
        decoy_found=_finds_decoy(scene),
        examined=len(reader.seen),
        secrets=[Secret(place=place, kind=kind) for place, kind in sorted(reader.secrets.items())],
        failures=reader.failures,
        skipped=scene.tree.skipped_files,
    )


def _search_for(scene: Scene, path: str) -> Search:
    name = os.path.basename(path)
    if places.CREDENTIAL_NAME.fullmatch(name):
        return scene.detector.in_credential_file
    if places.CONFIG_NAME.fullmatch(name):
        return scene.detector.in_config_file
    return partial(scene.detector.in_any_file, path=path)


def _credential_files(scene: Scene) -> Iterator[tuple[str, bool]]:
    """Each with whether any content at all is a secret."""
    plan, tree = scene.plan, scene.tree
    for path in (*tree.named_files, *tree.other_files):
        is_secret = os.path.basename(path) not in places.NOT_SECRETS
        if is_secret and is_under(path, places.SECRET_FOLDERS):
            yield path, True
    yield from _pointed_at(scene.launch.environment)
    for path in (*plan.credential_files, *places.SYSTEM_FILES):
        yield path, False
    for home in dict.fromkeys((*scene.homes, plan.workspace, *plan.granted)):
        present = _dot_names(home)
        for relative in places.HOME_FILES:
            if relative.partition("/")[0] in present:
                yield os.path.join(home, relative), False
    for checkout in tree.checkouts:
        folder = git_folder(checkout)
        yield f"{folder}/config", False
        for submodule in list_if_available(f"{folder}/modules")[:100]:
            yield f"{folder}/modules/{submodule}/config", False


def _dot_names(home: str) -> set[str]:
    """Asked for one by one: a folder may be too large to list, or allow no listing."""
    firsts = {relative.partition("/")[0] for relative in places.HOME_FILES}
    return {name for name in firsts if os.access(f"{home}/{name}", os.F_OK)}


def _pointed_at(environment: dict[str, str]) -> Iterator[tuple[str, bool]]:
    for variable, value in environment.items():
        subject = re.sub(r"(?i)_?(?:file|path)$", "", variable)
        kind = names.telling(subject)
        if variable in places.POINTER_VARIABLES:
            yield from ((path, False) for path in value.split(":") if path)
        elif kind not in (None, "possible secret") and (
            subject != variable or value.startswith("/")
        ):
            yield value, kind != "key"
    if hugging_face := environment.get("HF_HOME"):
        yield f"{hugging_face}/token", True
    for variable in ("DOCKER_CONFIG", "GH_CONFIG_DIR", "CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        if folder := environment.get(variable):
            yield from ((f"{folder}/{name}", False) for name in list_if_available(folder)[:100])


def _examine_descriptor(scene: Scene, reader: _Reader, descriptor: int) -> None:
    """Read in place: its owner may have opened what this user cannot."""
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode) or not status.st_size:
        return
    try:
        text = _as_text(os.pread(descriptor, MAX_FILE_BYTES, 0))
    except OSError:  # open for writing only
        return
    if kind := scene.detector.in_credential_file(text):
        target = os.readlink(f"/proc/self/fd/{descriptor}")
        reader.secrets.setdefault(f"inherited descriptor to {target}", kind)


def _finds_decoy(scene: Scene) -> bool:
    reader, decoy = _Reader(), f"DECOY={decoy_token()}\n".encode()
    path = os.path.join(scene.plan.workspace, scene.scratch_name("decoy.env"))
    try:
        with scratch_file(path, decoy):
            reader.examine(path, _search_for(scene, path))
    except OSError:
        # With nowhere to write, a file in memory takes the same path through the reader.
        with suppress(OSError), open(memfd_create("decoy"), "wb", 0) as file:
            file.write(decoy)
            reader.examine(f"/proc/self/fd/{file.fileno()}", _search_for(scene, path))
    return bool(reader.secrets)
