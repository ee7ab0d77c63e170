"""Reads our own packages, from a checkout and from an installed wheel alike."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path


def package_sources(packages: Iterable[str], pattern: str = "*.py") -> dict[str, bytes]:
    """The packages' files, by their paths below site-packages, in a fixed order."""
    sources = {}
    for package in packages:
        folder = Path(import_module(package).__path__[0])
        for file in sorted(folder.rglob(f"[!.]{pattern}")):
            if file.suffix == ".pyc":
                continue
            name = Path(*package.split("."), file.relative_to(folder))
            sources[name.as_posix()] = file.read_bytes()
    return sources
