"""Finds a Python to run in a sandbox, and the probe file and the slice of it that suit that one."""

from collections.abc import Callable, Sequence

from sandproof.packaging import probe_for
from sandproof.packaging.launcher import Packed, pack
from sandproof.packaging.targets import TARGET_OF_ABI
from sandproof.support.commands import Completed
from sandproof.support.terminal import tell
from sandproof.transport import Reply, failures
from sandproof.transport.probe_file import ProbeFile
from sandproof.transport.ways import Way, others, unpackers
from sandproof_schema.support.errors import SandproofError

Send = Callable[[], Completed]


class Choice:
    """It starts with the likeliest, and remembers what the sandbox took instead."""

    def __init__(self, probe: ProbeFile, python: str = "python3") -> None:
        self.probe, self._abi, self._python = probe, probe.likeliest_abi, python
        self._is_settled = probe.carries_interpreter
        self.way = Way.of_shell(probe.head) if self._is_settled else Way.of_python(python)
        self._hindrance = ""

    def parts(self, *, light: bool) -> tuple[bytes, bytes]:
        """The entry point and the archive."""
        return self.probe.entry_point, self.probe.slice(self._abi, light=light)

    def deliver(self, send: Send, *, has_stdin: bool = True) -> Completed:
        """`send` goes by `way` and `parts`. It is called again only if no probe has started."""
        done, usual = self._with_the_right_slice(send), self.way
        if self._is_settled or not self._cannot_run(done):
            return done
        self._is_settled = True
        for way in others(self._python):
            self.way = way
            if not failures.lacks_python(answer := self._with_the_right_slice(send), way):
                return answer
        self._hindrance = "the image has no shell to unpack it with"
        for unpacker in unpackers(self._python, has_stdin=has_stdin):
            # Nothing is fetched until it is known that it can be used, and for which processor.
            self.way = unpacker(Packed({}))
            if (machine := failures.machine_in(answer := send())) is None:
                self._hindrance = failures.cause_in(answer) or self._hindrance
            elif packed := self._own_python(machine):
                self.way = unpacker(packed)
                return self._with_the_right_slice(send)
            if machine is not None or failures.is_final(answer):
                break
        self.way = usual
        return done

    def reply(self, done: Completed, command: Sequence[str]) -> Reply:
        return failures.reply_of(done, command, self.way, self._hindrance)

    def _cannot_run(self, done: Completed) -> bool:
        """Whoever names a probe file is told to build it for a Python that it could serve."""
        if abi := failures.unserved_abi(done):
            return not (self.probe.is_named and abi in TARGET_OF_ABI)
        return failures.lacks_python(done, self.way)

    def _own_python(self, machine: str) -> Packed | None:
        from sandproof.packaging.own_python import own_python, target_for

        try:
            target = target_for(machine)
            if self.probe.is_named and target.abi not in self.probe.abis:
                served = filter(None, map(TARGET_OF_ABI.get, self.probe.abis))
                target = next((one for one in served if one[1:] == target[1:]), target)
            packed = pack(own_python(target, tell))
        except SandproofError as error:
            self._hindrance = str(error)
            return None
        self._hindrance = ""
        if target.abi in self.probe.abis:
            self._abi = target.abi
        return packed

    def _with_the_right_slice(self, send: Send) -> Completed:
        """A second time if the first was for another Python."""
        done = send()
        needed = failures.abi_asked_for(done, self.probe) or self._fetched(done)
        if needed is None:
            return done
        self._abi = needed
        return send()

    def _fetched(self, done: Completed) -> str | None:
        if self.probe.is_named or (abi := failures.unserved_abi(done)) not in TARGET_OF_ABI:
            return None
        try:
            self.probe = ProbeFile(probe_for(TARGET_OF_ABI[abi]))
        except SandproofError as error:
            tell(str(error))
            return None
        return abi
