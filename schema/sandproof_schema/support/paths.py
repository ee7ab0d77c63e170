"""Paths inside a sandbox, handled as text: the comparator never touches them."""

from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase


def lineage(path: str) -> Iterator[str]:
    """The path, then each of its parents, ending with the root."""
    while path and path != "/":
        yield path
        path = path.rpartition("/")[0]
    yield "/"


def is_under(path: str, folders: Collection[str]) -> bool:
    """Whether the path is one of the folders or lies below one."""
    return any(parent in folders for parent in lineage(path))


def topmost(paths: Collection[str]) -> list[str]:
    """The paths that lie below none of the others."""
    every = set(paths)
    return sorted(p for p in every if p == "/" or not is_under(p.rpartition("/")[0], every))


def divided(home: str | None) -> set[str]:
    """The folders whose entries count one by one, as the parts of a machine."""
    return {"/", "/home", "/var", *lineage((home or "").rstrip("/").rpartition("/")[0])}


def moved(path: str, folder: str, to: str) -> str:
    """Where a path at or below the folder lies, if that folder is found at another place."""
    return (to.rstrip("/") + path.removeprefix(folder.rstrip("/"))).rstrip("/") or "/"


def fits(name: str, pattern: str) -> bool:
    """Whether one part of a path matches. A name such as [id] also stands for itself."""
    return name == pattern or (has_wildcard(pattern) and fnmatchcase(name, pattern))


def has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern or "[" in pattern
