"""Keeps wheels and built probes in the user's cache folder."""

import atexit
import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from sandproof.packaging.lock import read_lock
from sandproof.packaging.sources import package_sources
from sandproof.support import platform
from sandproof.support.files import ORDINARY, write_atomically
from sandproof_probe.loader.manifest import OWN_PACKAGES, current_abi
from sandproof_schema.support.errors import SandproofError

_PROBES_KEPT = 8


def wheel_folder() -> Path:
    """Where fetched wheels go: the cache if it is usable, or else a folder for this run."""
    if cache := user_cache():
        with suppress(OSError):
            (cache / "wheels").mkdir(exist_ok=True)
            return cache / "wheels"
    return _private_folder()


def holds_every_wheel() -> bool:
    cache = user_cache()
    if cache is None or not (cache / "wheels").is_dir():
        return False
    present = set(os.listdir(cache / "wheels"))
    return all(present.issuperset(pins) for pins in read_lock().values())


def cached_probe(build: Callable[[Path], None], pinned: Sequence[str] = ()) -> Path:
    """The cached probe for the installed code; `build` makes it if there is none.

    It is named after what goes into it: the wheels of the `pinned` ABIs, or else the installed
    libraries.
    Two racing runs both build, and each puts the same bytes in place atomically.
    """
    folder = user_cache()
    if folder is None:
        return _build_privately(build)
    probe = folder / _probe_name(pinned)
    if probe.is_file():
        with suppress(OSError):
            os.utime(probe)
        return probe
    built = _build_privately(build)
    # A source edited during the build would be filed under the old name.
    if probe.name == _probe_name(pinned):
        _store(built, probe)
    return probe if probe.is_file() else built


def _store(built: Path, probe: Path) -> None:
    # A read-only or full cache only costs the next run a build.
    with suppress(SandproofError, OSError):
        write_atomically(probe, built.read_bytes(), mode=ORDINARY)
        by_last_use = sorted(probe.parent.glob("probe-*.pyz"), key=os.path.getmtime)
        for unused in by_last_use[:-_PROBES_KEPT]:
            unused.unlink()


def _build_privately(build: Callable[[Path], None]) -> Path:
    probe = _private_folder() / "sandproof-probe.pyz"
    build(probe)
    return probe


def _private_folder() -> Path:
    import tempfile

    folder = tempfile.mkdtemp(prefix="sandproof-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder).resolve()


def user_cache() -> Path | None:
    """The cache folder, unless there is none or another user could plant a probe in it."""
    try:
        configured = Path(os.environ.get("XDG_CACHE_HOME", ""))
        folder = (configured if configured.is_absolute() else Path.home() / ".cache") / "sandproof"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except (OSError, RuntimeError):
        return None
    return folder.resolve() if platform.is_private(status) else None


def _probe_name(pinned: Sequence[str]) -> str:
    """A name that changes with the source, the interpreter and the libraries."""
    lock = read_lock() if pinned else {}
    libraries = {abi: lock[abi] for abi in pinned} or _installed_releases()
    digest = hashlib.sha256(repr((sys.version, current_abi(), libraries)).encode())
    for name, source in package_sources((*OWN_PACKAGES, "sandproof.packaging")).items():
        digest.update(f"{name}\0{len(source)}\0".encode() + source)
    return f"probe-{digest.hexdigest()[:32]}.pyz"


def _installed_releases() -> list[str]:
    # These folder names carry the versions, and listing them is far cheaper than reading metadata.
    releases: list[str] = []
    for entry in sys.path:
        with suppress(OSError):
            releases += sorted(name for name in os.listdir(entry) if name.endswith(".dist-info"))
    return releases
