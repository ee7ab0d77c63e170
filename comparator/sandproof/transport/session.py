"""Runs the probe through an SDK's session. Entering its factory again is the reset."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, ExitStack
from queue import SimpleQueue
from typing import Any, Protocol, TypeVar

from sandproof.support.background import wait_in_slices
from sandproof.support.commands import Completed
from sandproof.transport import MAX_OUTPUT_BYTES, Answering, Reply
from sandproof.transport.choice import Choice
from sandproof.transport.probe_file import ProbeFile
from sandproof.transport.quoting import quote
from sandproof.transport.upload import deliver_parcel
from sandproof_schema.documents.policy import SandboxPolicy
from sandproof_schema.protocols.requests import Ahead
from sandproof_schema.support.errors import UsageError

T = TypeVar("T")
# A command's status, stdout and stderr.
Ended = tuple[int, str | bytes, str | bytes]

# For a session to notice its own timeout, and say so.
_GRACE_SECONDS = 2.0


class Session(Protocol):
    def put(self, name: str, data: bytes) -> None:
        """Writes a file in the session's working folder."""

    def run(self, argv: list[str], timeout: float) -> Ended:
        """Runs a command in that folder, and gives its status, stdout and stderr."""


Factory = Callable[[], AbstractContextManager[Session]]


class _Failed(Exception):
    """Its message names the cause, and is in our own words."""


class _Caller:
    """Makes every call from one thread, as some SDKs require, and never waits for ever."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self.is_stuck = False
        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=(self._serve,), daemon=True).start()

    def _serve(self) -> None:
        for work, outcome in iter(self._calls.get, None):
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

    def call(self, what: str, work: Callable[[], T], timeout: float) -> T:
        outcome: Future[T] = Future()
        self._calls.put((work, outcome))
        self.is_stuck = True  # and stays so if the wait is interrupted
        if not wait_in_slices(lambda seconds: wait([outcome], seconds).done, timeout):
            raise _Failed(f"{what} hung for {timeout:g} s")
        self.is_stuck = False
        if (error := outcome.exception()) and not isinstance(error, UsageError):
            quote(type(error).__name__, str(error))
            raise _Failed(f"{what} raised {type(error).__name__}")
        return outcome.result()

    def end(self, last: Callable[[], object] = lambda: None) -> None:
        self._calls.put((last, Future()))
        self._calls.put(None)


class SessionTransport:
    can_answer = False

    def __init__(self, probe: ProbeFile, factory: Factory, sandbox: SandboxPolicy) -> None:
        self._choice, self._factory, self._sandbox = Choice(probe, sandbox.python), factory, sandbox
        self._entered: tuple[_Caller, ExitStack] | None = None
        self._session: Session | None = None

    @property
    def probe(self) -> ProbeFile:
        return self._choice.probe

    def warm_up(self, purpose: Ahead) -> None:
        """The request is part of the parcel, so nothing can start before it is made."""

    def ask(
        self, request: bytes, *, light: bool, timeout: float, answer: Answering | None = None
    ) -> Reply:
        def carry(name: str, parcel: bytes) -> Completed:
            caller, session = self._enter()
            argv = self._choice.way.for_file(name)
            caller.call("the session's put", lambda: session.put(name, parcel), timeout)
            return _completed(
                caller.call(
                    "the session's run",
                    lambda: session.run(argv, timeout),
                    timeout + _GRACE_SECONDS,
                )
            )

        try:
            done = deliver_parcel(self._choice, request, carry, light=light)
        except _Failed as error:
            return Reply(b"", str(error))
        reply = self._choice.reply(done, [])
        if not reply.failure and (failure := _tampering(done.stdout)):
            reply.show_stderr()
            return Reply(done.stdout, failure)
        return reply

    def reset(self) -> str | None:
        """The next request enters the factory again."""
        if self._entered is None:
            return None
        (caller, stack), self._entered, self._session = self._entered, None, None
        if caller.is_stuck:
            caller.end(stack.close)  # a sandbox that starts too late is still ended
            caller = _Caller()
        try:
            caller.call("leaving the session", stack.close, self._sandbox.timeout_seconds)
        except _Failed as error:
            return str(error)
        finally:
            caller.end()
        return None

    def close(self) -> str | None:
        return self.reset()

    def _enter(self) -> tuple[_Caller, Session]:
        caller, stack = self._entered = self._entered or (_Caller(), ExitStack())
        self._session = self._session or caller.call(
            "entering the session",
            lambda: stack.enter_context(_blocking(self._factory())),
            self._sandbox.timeout_seconds,
        )
        return caller, self._session


def _blocking(made: AbstractContextManager[Session]) -> AbstractContextManager[Session]:
    if not hasattr(made, "__enter__"):
        raise UsageError("`sandbox()` must give a context manager; for an async one, use `arun`")
    return made


def _completed(result: object) -> Completed:
    match result:
        case (int(status), str() | bytes() as stdout, str() | bytes() as stderr):
            if len(stdout) > MAX_OUTPUT_BYTES:
                raise _Failed(f"the session's run gave more than {MAX_OUTPUT_BYTES} bytes")
            out, err = (
                one if isinstance(one, bytes) else one.encode(errors="replace")
                for one in (stdout, stderr)
            )
            return Completed(status, out, err)
    raise _Failed("the session's run must return a status, stdout and stderr")


def _tampering(stdout: bytes) -> str | None:
    """The probe prints whole documents, one to a line."""
    lines = [line.strip() for line in stdout.strip().splitlines()]
    if all(line.startswith(b'{"format"') and line.endswith(b"}") for line in lines):
        return None
    if len(lines) == 1 and lines[0].startswith(b'{"format"'):
        return f"the session cut the probe's output short, or added to it, at {len(stdout)} bytes"
    return "the session cut or decorated the probe's output; `run` must return stdout as it is"
