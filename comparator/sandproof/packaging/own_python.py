"""The Python that sandproof brings to an image: fetched once, trimmed, and kept in the cache."""

import io
import os
import platform
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

from sandproof.packaging.cache import user_cache
from sandproof.packaging.interpreter import Interpreter, Tree, is_native, trimmed
from sandproof.packaging.lock import PYTHONS_LOCK_FILE, read_lock
from sandproof.packaging.targets import ARCHITECTURES, PYTHONS, Target
from sandproof.support.files import unlinked, write_atomically
from sandproof_schema.support.errors import SandproofError, UsageError, WriteError
from sandproof_schema.support.own_python import digest_of, is_own_python
from sandproof_schema.tables.own_pythons import DIGESTS

_OTHER_NAMES = {"amd64": "x86_64", "arm64": "aarch64"}


def target_for(machine: str = "") -> Target:
    """Of the version that runs sandproof, for which the probe has bytecode."""
    arch = (machine or platform.machine()).lower()
    if (arch := _OTHER_NAMES.get(arch, arch)) not in ARCHITECTURES:
        raise SandproofError(f"sandproof has no Python for {arch}")
    version = f"3.{sys.version_info.minor}"
    return Target(version if version in PYTHONS else PYTHONS[-1], arch, "glibc")


def own_python(target: Target, progress: Callable[[str], None]) -> Interpreter:
    """Two racing runs both fetch, and each puts the same files in place atomically."""
    digest, cache = DIGESTS[target.abi], user_cache()
    kept = cache and cache / f"python-{digest[:32]}.zip"
    if kept and digest_of((files := _read(kept)).items()) == digest:
        return Interpreter(target, files)
    progress(f"fetching Python {target.python} for {target.arch} from conda-forge, once")
    from sandproof.packaging import conda

    try:
        packages = conda.fetch(read_lock(PYTHONS_LOCK_FILE)[target.abi])
    except SandproofError as error:
        raise SandproofError(
            f"cannot fetch a Python from conda-forge: {error}. Check the network, name a mirror in "
            "CONDA_CHANNEL_ALIAS, or use `sandproof build --interpreter DIR` with one of your own"
        ) from None
    python = trimmed(conda.files_in(packages))
    # A read-only or full cache only costs the next run a fetch.
    with suppress(SandproofError):
        if kept:
            write_atomically(kept, _zipped(python.files))
    return python


def refuse_foreign(folder: Path) -> None:
    if os.path.lexists(folder) and not (
        folder.is_dir() and (not os.listdir(folder) or is_own_python(str(folder)))
    ):
        raise UsageError(
            f"{folder} holds something that this sandproof did not build, and nothing is "
            "overwritten; name a new folder, or remove it first"
        )


def write_mount(python: Interpreter, folder: Path) -> None:
    """Whole or not at all, and open to any user whatever the umask."""
    refuse_foreign(folder := unlinked(folder))
    # A running sandbox would be left with the folder that was replaced.
    if all(_holds(folder / name, data) for name, data in python.files.items()):
        return
    fresh = folder.with_name(f".sandproof-{os.urandom(8).hex()}.tmp")
    try:
        for name, data in python.files.items():
            (fresh / name).parent.mkdir(parents=True, exist_ok=True)
            (fresh / name).write_bytes(data)
        for path in (fresh, *fresh.rglob("*")):
            path.chmod(0o755 if is_native(path.name) else 0o644)
        if is_own_python(str(folder)):
            shutil.rmtree(folder)
        fresh.replace(folder)
    except OSError as error:
        raise WriteError(f"cannot write {folder}: {error.strerror}") from None
    finally:
        shutil.rmtree(fresh, ignore_errors=True)


def _holds(file: Path, data: bytes) -> bool:
    return file.is_file() and file.read_bytes() == data


def _read(kept: Path) -> Tree:
    # zipfile has many ways to fail on a damaged file, and the digest decides in any case.
    with suppress(Exception), ZipFile(kept) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
    return {}


def _zipped(files: Tree) -> bytes:
    with ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()
