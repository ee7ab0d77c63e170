"""Reads our own packages, from a checkout and from an installed wheel alike."""

import os
from collections.abc import Iterable
from glob import glob
from importlib import import_module
from pathlib import Path


def package_sources(packages: Iterable[str], pattern: str = "*.py") -> dict[str, bytes]:
    """The packages' files, by their paths below site-packages, in a fixed order."""
    sources = {}
    for package in packages:
        folder = Path(import_module(package).__path__[0])
        for name in sorted(glob(f"**/{pattern}", root_dir=folder, recursive=True)):
            if not name.endswith(".pyc"):
                place = f"{package.replace('.', '/')}/{name.replace(os.sep, '/')}"
                sources[place] = (folder / name).read_bytes()
    return sources
