"""Chooses where a new config goes: never over a file, and never where the task can write."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from sandproof_schema.documents.report import Report
from sandproof_schema.observations.controls import OwnFiles
from sandproof_schema.support.errors import SandproofError, UsageError


def refuse_to_replace(path: Path) -> None:
    """A device such as /dev/stdout may be written to. A link to nowhere may be the task's."""
    if path.is_file() or (path.is_symlink() and not path.exists()):
        raise UsageError(f"{path} already exists")


def folder_of_its_own(name: str) -> Path:
    """Below the user's settings. The evidence of a run that starts there goes there too."""
    settings = Path(os.environ.get("XDG_CONFIG_HOME", ""))
    if not settings.is_absolute():
        settings = Path(os.path.expanduser("~/.config"))
    return settings / "sandproof" / re.sub(r"[^\w-]+", "-", name)


def watched(places: Sequence[Path]) -> list[tuple[str, Path]]:
    """For the look, so that the probe tries each place. A device keeps nothing."""
    return [(_label(at), place) for at, place in enumerate(places) if not _is_device(place)]


def first_safe(places: Sequence[Path], report: Report) -> Path:
    seen = report.observations.own_files
    if not isinstance(seen, OwnFiles):
        raise SandproofError(
            "the probe could not tell where the task can write, so no config was written; "
            "`sandproof run --verbose -- PREFIX` says why"
        )
    exposed = {one.name for one in seen.exposed}
    for at, place in enumerate(places):
        if _label(at) not in exposed:
            refuse_to_replace(place)
            return place
    raise UsageError(
        f"the task can write {' and '.join(map(str, places))}, and so could change the config; "
        "name a place beyond its reach with --output"
    )


def _is_device(path: Path) -> bool:
    return path.exists() and not path.is_file()


def _label(at: int) -> str:
    return f"place {at}"
