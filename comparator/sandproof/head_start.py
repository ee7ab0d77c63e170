"""Starts the probe inside while the comparator is still importing pydantic.

The probe then loads its own libraries, and waits: it does nothing until it has a plan. Only a
config that has passed validation before gets this start, so that a bad one runs no command.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

import tomli

from sandproof.delivery import Probe
from sandproof.files import write_atomically
from sandproof.packaging import default_probe
from sandproof.packaging.cache import user_cache
from sandproof_schema import __version__
from sandproof_schema.errors import SandproofError

_CONFIGS_KEPT = 256
_LARGEST_CONFIG = 64 * 1024


class HeadStart:
    def __init__(self, config: Path) -> None:
        self._folder = config.absolute().parent
        self._content = b""
        with suppress(OSError):
            if config.is_file() and config.stat().st_size <= _LARGEST_CONFIG:
                self._content = config.read_bytes()
        self._digest = hashlib.sha256(__version__.encode() + self._content).hexdigest()
        self._list = (cache := user_cache()) and cache / "valid-configs"
        self._known: list[str] = []
        with suppress(OSError):
            self._known = self._list.read_text(errors="replace").split() if self._list else []

    def take(self, probe_path: Path | None) -> Probe | None:
        """The probe, already on its way into the sandbox and the broker's."""
        if self._digest not in self._known:
            return None
        settings = tomli.loads(self._content.decode("utf-8-sig"))
        sandbox, probe = settings["sandbox"], Probe(probe_path or default_probe())
        for prefix in filter(
            None, (sandbox["exec"], settings.get("network", {}).get("broker_exec"))
        ):
            probe.send_ahead(prefix, sandbox.get("python", "python3"), self._folder)
        return probe

    def allow_next_time(self) -> None:
        if self._list and self._content and self._digest not in self._known:
            with suppress(SandproofError):
                latest = [*self._known[-_CONFIGS_KEPT:], self._digest]
                write_atomically(self._list, "\n".join(latest).encode())
