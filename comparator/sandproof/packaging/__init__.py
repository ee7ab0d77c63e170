"""Making the probe file. The builder is imported only when something has to be built."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from sandproof.packaging.targets import ALL_TARGETS, TARGET_OF_ABI, Target
from sandproof.support import platform
from sandproof.support.files import PROGRAM, write_atomically
from sandproof.support.terminal import tell
from sandproof_probe.loader.manifest import current_abi


def build_probe(
    output: Path,
    targets: Sequence[Target] | None = None,
    *,
    head: bytes | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> None:
    """Write a probe for `targets` from the pinned wheels.

    With no targets it is for this interpreter's ABI, from the installed packages.
    """
    from sandproof.packaging.archive import build_archive
    from sandproof.packaging.cache import wheel_folder
    from sandproof.packaging.contents import installed_contents, wheel_contents
    from sandproof.packaging.wheels import pinned_wheels

    if targets is None:
        contents = installed_contents()
    else:
        contents = wheel_contents(pinned_wheels(targets, wheel_folder(), progress))
    write_atomically(output, build_archive(contents, head), mode=PROGRAM)


def default_probe(*, every_abi: bool = False) -> Path:
    """A probe that matches the installed code, built on first use and then cached.

    It is for every ABI once `sandproof build` has fetched the wheels, and until then for this one.
    Off Linux this one would serve no sandbox, so the wheels are fetched now.
    """
    from sandproof.packaging.cache import cached_probe, holds_every_wheel

    # The wheels would not serve a sandbox that shares this machine's unusual Python.
    is_fetched = holds_every_wheel() and current_abi() in TARGET_OF_ABI
    if every_abi or is_fetched or not platform.is_linux():
        return probe_for(*ALL_TARGETS)
    return cached_probe(build_probe)


def probe_for(*targets: Target) -> Path:
    """From the pinned wheels. Those that the cache lacks are fetched, and stderr says so."""
    from sandproof.packaging.cache import cached_probe

    build = partial(build_probe, targets=targets, progress=tell)
    return cached_probe(build, [target.abi for target in targets])
