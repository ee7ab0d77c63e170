"""What the readers of all proxies' policies share."""

import glob
import re
from pathlib import Path
from typing import NamedTuple, Protocol

from sandproof_schema.observations.allowlist import Allowlist
from sandproof_schema.support.errors import SandproofError
from sandproof_schema.support.text import NotUtf8, decode

MAX_BYTES = 16 * 1024 * 1024
MAX_ENTRIES = 20_000
NAME = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")
_MOST_FILES = 200


class Unreadable(SandproofError):
    """Names a file or a line, and never quotes one: a proxy's config holds passwords."""


class Caller(NamedTuple):
    """Whom the proxy's log took the run's requests for. Empty where that is not known."""

    principals: frozenset[str] = frozenset()
    addresses: frozenset[str] = frozenset()


class ProxyPolicy(Protocol):
    def allowlist(self, caller: Caller) -> Allowlist:
        """Leaves out only what is surely someone else's. Raises Unreadable."""


class Files:
    """Reads a policy's files within one limit, and keeps their paths."""

    def __init__(self, folder: Path | None) -> None:
        """With no folder, the policy came from a command, and its files are somewhere else."""
        self.folder, self._left = folder, MAX_BYTES
        self.paths: list[Path] = []

    def text(self, name: str, place: str, *, mark: bool = False) -> str:
        """`mark` keeps a byte order mark, which Squid takes for part of the first word."""
        path = self._path(name, place)
        self.paths.append(path)
        if len(self.paths) > _MOST_FILES:
            raise Unreadable(f"{place}: there are more than {_MOST_FILES} files, or a circle")
        try:
            if path.exists() and not path.is_file():
                raise Unreadable(f"{place}: what it names is not a regular file")
            with path.open("rb") as file:
                content = file.read(self._left + 1)
        except OSError as error:
            raise Unreadable(f"{place}: cannot read the file: {error.strerror}") from None
        self._left -= len(content)
        if self._left < 0:
            raise Unreadable(f"{place}: the policy is larger than 16 MiB")
        return decoded(content, place, mark=mark)

    def matching(self, pattern: str, place: str) -> list[str]:
        path = self._path(pattern, place)
        if glob.escape(pattern) == pattern:
            return [pattern]
        # Whoever can add a file there can add a rule.
        self.paths.append(path.parent)
        if not (names := sorted(glob.glob(pattern, root_dir=self.folder))):
            raise Unreadable(f"{place}: no file on this machine matches it")
        return names

    def _path(self, name: str, place: str) -> Path:
        if self.folder is None:
            raise Unreadable(f"{place}: it names a file, which a command's output does not hold")
        if "\0" in name:
            raise Unreadable(f"{place}: no file can have that name")
        return self.folder / name


def decoded(content: bytes, place: str, *, mark: bool = False) -> str:
    try:
        return decode(content, mark=mark)
    except NotUtf8 as error:
        raise Unreadable(f"{place}: the text {error}; save it as UTF-8") from None
