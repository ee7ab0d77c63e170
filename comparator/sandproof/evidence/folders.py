"""Finds the stored runs below the paths that were named."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from sandproof_schema.support.errors import UsageError


def every_file_in(paths: Iterable[Path]) -> list[Path]:
    """Each JSON file once, and whatever could hide one: a closed folder, or a dead link."""
    seen: set[str] = set()
    files: dict[str, Path] = {}

    def walk(path: Path, *, named: bool = False) -> Iterator[Path]:
        is_folder, real = os.path.isdir(path), os.path.realpath(path)
        is_json = path.suffix.lower() == ".json" and os.path.isfile(path)
        if real in seen or not (named or is_folder or is_json or not os.path.exists(path)):
            return
        seen.add(real)
        if not is_folder:
            yield path
            return
        try:
            # Links last, so that a run is listed under its own path.
            children = sorted(path.iterdir(), key=lambda one: (os.path.islink(one), one))
        except OSError:
            yield path
            return
        for child in children:
            yield from walk(child)

    for path in paths:
        seen.clear()
        below = list(walk(path, named=True))
        if not below:
            raise UsageError(f"there is no .json file in {path}")
        files |= {os.path.realpath(file): file for file in below}
    return list(files.values())
