"""Reads our own packages, from a checkout and from an installed wheel alike."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path


def package_sources(packages: Iterable[str]) -> dict[str, bytes]:
    """Every Python file of the packages, by its path below site-packages, in a fixed order."""
    sources = {}
    for package in packages:
        folder = Path(import_module(package).__path__[0])
        for file in sorted(folder.rglob("[!.]*.py")):
            name = Path(*package.split("."), file.relative_to(folder))
            sources[name.as_posix()] = file.read_bytes()
    return sources
