"""Fetches the pinned wheels with pip, so that the user's index, proxy and certificates apply."""

import hashlib
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from sandproof.packaging.lock import Pins, read_lock
from sandproof.packaging.targets import Target
from sandproof.support.commands import CommandFailed, run_command
from sandproof.support.files import write_atomically
from sandproof_probe.loader.manifest import summarise
from sandproof_schema.support.errors import SandproofError
from sandproof_schema.support.redaction import redact

# With pip's own patience, a network that drops packets would hold the build for minutes.
_PIP_DOWNLOAD = (
    *("-m", "pip", "download", "--quiet", "--no-input", "--disable-pip-version-check"),
    *("--retries=1", "--timeout=10", "--no-deps", "--require-hashes"),
)
_PIP_SECONDS = 300
_PIP_OUTPUT_BYTES = 1024 * 1024
_PARALLEL_FETCHES = 4


def pinned_wheels(
    targets: Sequence[Target], folder: Path, progress: Callable[[str], None]
) -> dict[str, list[Path]]:
    """Each ABI's wheels in `folder`. Those that are missing or damaged are fetched first."""
    lock = read_lock()
    seen: set[str] = set()
    fetches: list[tuple[Target, Pins]] = []
    for target in targets:
        pins = {name: digest for name, digest in lock[target.abi].items() if name not in seen}
        seen.update(pins)
        missing = {name: pins[name] for name in pins if _digest(folder / name) != pins[name]}
        if missing:
            fetches.append((target, missing))
    if fetches:
        count, abis = sum(len(pins) for _, pins in fetches), summarise(t.abi for t in targets)
        progress(f"fetching {count} pinned wheels for {abis} with pip")
        # One alone first, so that a dead network costs one failure.
        _fetch(folder, *fetches[0])
        with ThreadPoolExecutor(_PARALLEL_FETCHES) as pool:
            list(pool.map(lambda fetch: _fetch(folder, *fetch), fetches[1:]))
    return {target.abi: [folder / name for name in lock[target.abi]] for target in targets}


def _digest(wheel: Path) -> str | None:
    try:
        return hashlib.sha256(wheel.read_bytes()).hexdigest()
    except OSError:
        return None


def _fetch(folder: Path, target: Target, pins: Pins) -> None:
    with TemporaryDirectory(prefix="sandproof-wheels-") as scratch:
        requirements = Path(scratch, "requirements.txt")
        requirements.write_text("".join(_requirement(*pin) for pin in pins.items()))
        options = (*target.pip_options, f"--dest={scratch}", f"--requirement={requirements}")
        try:
            done = run_command(
                [sys.executable, *_PIP_DOWNLOAD, *options],
                timeout=_PIP_SECONDS,
                max_output=_PIP_OUTPUT_BYTES,
            )
        except CommandFailed as error:
            raise _cannot_fetch(target, str(error)) from None
        if done.exit_code:
            raise _cannot_fetch(target, _complaint(done.stderr))
        fetched = {_digest(wheel): wheel for wheel in Path(scratch).glob("*.whl")}
        for name, digest in pins.items():
            if digest not in fetched:
                raise _cannot_fetch(target, f"pip did not deliver {name}")
            write_atomically(folder / name, fetched[digest].read_bytes())


def _requirement(wheel: str, digest: str) -> str:
    name, version, *_ = wheel.split("-")
    return f"{name}=={version} --hash=sha256:{digest}\n"


def _complaint(stderr: bytes) -> str:
    lines = stderr.decode(errors="replace").strip().splitlines() or ["pip failed"]
    errors = [line.removeprefix("ERROR: ") for line in lines if line.startswith("ERROR: ")]
    return redact((errors or lines)[-1].partition(". ")[0])


def _cannot_fetch(target: Target, reason: str) -> SandproofError:
    return SandproofError(
        f"cannot fetch the wheels for {target.abi}: {reason}. Check the network and pip's "
        "configuration, or use `sandproof build --offline` for this machine's Python alone"
    )
