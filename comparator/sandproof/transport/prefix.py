"""Runs the probe inside a sandbox by sending it to the sandbox's Python on stdin."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sandproof.support.commands import Command, CommandFailed, Completed, Lent, run_command
from sandproof.transport import MAX_OUTPUT_BYTES, Answering, Reply
from sandproof.transport.choice import Choice
from sandproof.transport.dialogue import Dialogue
from sandproof.transport.failures import ending_of
from sandproof.transport.probe_file import ProbeFile
from sandproof.transport.ways import python_word
from sandproof_probe.loader.manifest import CANNOT_START, CANNOT_START_EXIT

if TYPE_CHECKING:
    from sandproof_schema.documents.policy import SandboxPolicy
    from sandproof_schema.protocols.requests import Ahead

# It reads exact sizes and then a line, because some prefixes never pass on the end of input.
# It must stay one line with no single quote: see python_word.
_STUB = (
    "import sys;"
    # Before the archive takes any memory: if that runs out, the kernel is to end this first.
    r'exec("try:open(\"/proc/self/oom_score_adj\",\"wb\",0).write(b\"1000\")\nexcept OSError:0");'
    "entry,archive=parts=[sys.stdin.buffer.read(size) for size in {sizes}];"
    "received=sum(map(len,parts));"
    "received=={total} or ("
    'print("{cannot_start}only %d of {total} bytes arrived; '
    'the exec prefix must pass stdin through"%received,file=sys.stderr),'
    "sys.exit({exit_code}));"
    "exec(entry,dict(delivered_archive=archive,delivered_plan=sys.stdin.buffer.readline))"
)
# An interruption waits this long for an exec that was started ahead of its plan.
_PARTING_SECONDS = 1.0
# How much later the first question may come from a Python that is sent in first.
_UNPACKING_SECONDS = 4.0


class Delivery(NamedTuple):
    """A command and its input up to the request, for which the probe then waits."""

    argv: tuple[str, ...]
    folder: Path | None
    content: bytes

    @classmethod
    def of(
        cls,
        prefix: Sequence[str],
        choice: Choice,
        folder: Path | None,
        *ahead: "Ahead",
        light: bool,
    ) -> "Delivery":
        parts = choice.parts(light=light)
        argv, head = choice.way.for_stdin(("-c", _stub(parts), *ahead))
        return cls((*prefix, *argv), folder, b"".join((head, *parts)))

    def start(self, *, terminal: bool = False) -> Command:
        command = Command(self.argv, self.folder, terminal=terminal)
        command.send(self.content)
        return command


_STARTED_AHEAD: dict[Delivery, Command] = {}


def start_ahead(
    probe: ProbeFile, prefix: Sequence[str], python: str, folder: Path, purpose: "Ahead"
) -> None:
    """For the transport that will make this very delivery."""
    delivery = Delivery.of(prefix, Choice(probe, python), folder, purpose, light=False)
    _STARTED_AHEAD[delivery] = delivery.start(terminal=True)


class StdinPrefix:
    """A prefix such as `docker exec -i`. The probe goes to the sandbox's Python on stdin."""

    can_answer = True

    def __init__(
        self, probe: ProbeFile, prefix: Sequence[str], sandbox: "SandboxPolicy", folder: Path | None
    ) -> None:
        self._prefix, self._sandbox, self._folder = prefix, sandbox, folder
        self._choice = Choice(probe, sandbox.python)
        self._waiting: Command | None = None
        self._lent: Lent | None = None
        # Where each exec starts a fresh sandbox, that takes at most as long as the last whole one.
        self._start_seconds = 0.0

    @property
    def probe(self) -> ProbeFile:
        return self._choice.probe

    def warm_up(self, purpose: "Ahead") -> None:
        # `ask` will try again, and report it.
        with suppress(CommandFailed):
            if not self._waiting:
                delivery = self._delivery(purpose, light=False)
                self._waiting = _STARTED_AHEAD.pop(delivery, None) or delivery.start(terminal=True)

    def ask(
        self, request: bytes, *, light: bool, timeout: float, answer: Answering | None = None
    ) -> Reply:
        began = time.monotonic()
        try:
            done = self.deliver(request, light=light, timeout=timeout, answer=answer)
        except CommandFailed as error:
            return Reply(error.stdout, f"the exec command failed: {error}", lent=self._lent)
        if self._sandbox.reset is None:
            self._start_seconds = time.monotonic() - began
        return self._choice.reply(done, self._prefix)._replace(lent=self._lent)

    def reset(self) -> str | None:
        if not (command := self._sandbox.reset):
            return None
        try:
            done = self._run(command, self._sandbox.timeout_seconds)
        except CommandFailed as error:
            return f"the reset failed: {error}"
        return f"the reset {ending_of(done, command)}" if done.exit_code else None

    def close(self) -> str | None:
        waiting, self._waiting = self._waiting, None
        # A probe that still waits is sent what is no plan, and so ends having tried nothing.
        with suppress(CommandFailed):
            if waiting:
                waiting.send(b"{}\n")
                waiting.finish(timeout=_PARTING_SECONDS, max_output=MAX_OUTPUT_BYTES)
        return None

    def deliver(
        self, request: bytes, *, light: bool, timeout: float, answer: Answering | None = None
    ) -> Completed:
        """Raises CommandFailed."""

        def send() -> Completed:
            waiting, self._waiting = self._waiting, None
            command = waiting or self._delivery(light=light).start(terminal=True)
            command.send(request + b"\n")
            return self._finish(command, timeout, answer)

        return self._choice.deliver(send)

    def _finish(self, probe: Command, timeout: float, answer: Answering | None = None) -> Completed:
        self._lent = probe.lent
        if answer:
            unpacking = _UNPACKING_SECONDS if self._choice.way.head else 0
            return Dialogue(probe, answer, self._start_seconds + unpacking).finish(timeout)
        return probe.finish(timeout=timeout, max_output=MAX_OUTPUT_BYTES)

    def _run(self, command: Sequence[str], timeout: float) -> Completed:
        return run_command(command, timeout=timeout, max_output=MAX_OUTPUT_BYTES, cwd=self._folder)

    def _delivery(self, *ahead: "Ahead", light: bool) -> Delivery:
        return Delivery.of(self._prefix, self._choice, self._folder, *ahead, light=light)


def _stub(parts: Sequence[bytes]) -> str:
    sizes = [len(part) for part in parts]
    code = _STUB.format(
        sizes=sizes, total=sum(sizes), cannot_start=CANNOT_START, exit_code=CANNOT_START_EXIT
    )
    return python_word(code)
