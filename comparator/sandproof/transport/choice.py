"""Finds the probe file and the slice of it that a sandbox's Python can run."""

from collections.abc import Callable

from sandproof.packaging import probe_for
from sandproof.packaging.targets import TARGET_OF_ABI
from sandproof.support.commands import Completed
from sandproof.support.terminal import tell
from sandproof.transport.failures import abi_asked_for, unserved_abi
from sandproof.transport.probe_file import ProbeFile
from sandproof_schema.support.errors import SandproofError


class Choice:
    """It starts with the likeliest, and remembers what the sandbox asked for instead."""

    def __init__(self, probe: ProbeFile) -> None:
        self.probe, self._abi = probe, probe.likeliest_abi

    def parts(self, *, light: bool) -> tuple[bytes, bytes]:
        """The entry point and the archive."""
        return self.probe.entry_point, self.probe.slice(self._abi, light=light)

    def deliver(self, send: Callable[[], Completed]) -> Completed:
        """A second time if the first was for another Python."""
        done = send()
        needed = abi_asked_for(done, self.probe) or self._fetched(unserved_abi(done))
        if needed is None:
            return done
        self._abi = needed
        return send()

    def _fetched(self, abi: str | None) -> str | None:
        if self.probe.is_named or abi not in TARGET_OF_ABI:
            return None
        try:
            self.probe = ProbeFile(probe_for(TARGET_OF_ABI[abi]))
        except SandproofError as error:
            tell(str(error))
            return None
        return abi
