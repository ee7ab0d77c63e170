"""Running the operator's commands, which may hang, flood or leave children behind.

Errors name the program alone, because its arguments may hold a secret.
"""

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, NamedTuple

from sandproof_schema.errors import SandproofError

STDERR_TAIL_BYTES = 16 * 1024

_PIPE_BYTES = 1024 * 1024  # The most a pipe holds, so one read empties it.
_POLL_SECONDS = 0.05
_LATE_OUTPUT_SECONDS = 0.2
_STOP_SECONDS = 1.0

Process = subprocess.Popen[bytes]
_RUNNING: set[Process] = set()
_STARTING = threading.Lock()
_CLOSED = threading.Event()


class CommandFailed(SandproofError):
    """A command could not start, ran too long or printed too much."""

    stdout = b""  # What it had printed by then.


class Completed(NamedTuple):
    exit_code: int  # Negative when a signal ended the command.
    stdout: bytes
    stderr: bytes  # The last STDERR_TAIL_BYTES only.


class Command:
    """A command that is started at once, and may be given its input in parts."""

    def __init__(self, argv: Sequence[str], cwd: Path | None, *, merged: bool = False) -> None:
        self._unsent: SimpleQueue[bytes | None] = SimpleQueue()
        started: SimpleQueue[Process | CommandFailed] = SimpleQueue()

        # In a thread, no Ctrl-C can fall between starting it and noting it. The thread must outlast
        # it, because `bwrap --die-with-parent` dies with the thread that started it.
        def attend() -> None:
            try:
                started.put(process := _spawn_and_note(argv, cwd, merged))
            except CommandFailed as error:
                started.put(error)
            else:
                self._feed(process)
                process.wait()

        threading.Thread(target=attend, daemon=True).start()
        if isinstance(outcome := started.get(), CommandFailed):
            raise outcome
        self._process, self._program = outcome, argv[0]

    def send(self, data: bytes) -> None:
        self._unsent.put(data)

    def finish(self, *, timeout: float, max_output: int) -> Completed:
        """Ends its input, and waits for it. A non-zero exit is returned, not raised."""
        stdout, stderr = bytearray(), b""
        try:
            with closing(self.output(timeout)) as output:
                for is_stderr, chunk in output:
                    if is_stderr:
                        stderr = (stderr + chunk)[-STDERR_TAIL_BYTES:]
                    elif len(stdout) + len(chunk) > max_output:
                        limit = f"the limit of {max_output} bytes"
                        raise CommandFailed(f"{self._program} printed more than {limit}")
                    else:
                        stdout += chunk
        except CommandFailed as error:
            error.stdout = bytes(stdout)
            raise
        return Completed(self.exit_code, bytes(stdout), stderr)

    @property
    def exit_code(self) -> int:
        return self._process.returncode

    def output(self, timeout: float) -> Generator[tuple[bool, bytes], None, None]:
        """Each chunk, after whether it is from stderr. Closing this ends the command."""
        process, succeeded = self._process, False
        try:
            self._unsent.put(None)
            for pipe, chunk in _read(process, self._program, timeout):
                yield pipe is process.stderr, chunk
            succeeded = process.returncode == 0
        finally:
            if not succeeded:
                _end_groups([process])
            _RUNNING.discard(process)
            for held in (process.stdout, process.stderr):
                if held is not None and not held.closed:
                    if succeeded:
                        _discard_later_output(held)
                    held.close()

    def _feed(self, process: Process) -> None:
        assert process.stdin is not None
        with suppress(OSError), process.stdin as pipe:
            for data in iter(self._unsent.get, None):
                unsent = memoryview(data)
                while unsent:
                    unsent = unsent[pipe.write(unsent) :]


def run_command(
    argv: Sequence[str], *, timeout: float, max_output: int, cwd: Path | None = None
) -> Completed:
    return Command(argv, cwd).finish(timeout=timeout, max_output=max_output)


def stream_command(
    argv: Sequence[str], *, timeout: float, cwd: Path | None = None
) -> Iterator[bytes]:
    """Yield a command's stdout and stderr, merged. Closing the iterator ends the command."""
    command = Command(argv, cwd, merged=True)
    with closing(command.output(timeout)) as output:
        for _, chunk in output:
            yield chunk
    if command.exit_code < 0:
        raise CommandFailed(f"{argv[0]} was ended by signal {-command.exit_code}")
    if command.exit_code > 0:
        raise CommandFailed(f"{argv[0]} exited with status {command.exit_code}")


def end_all_commands() -> None:
    """Whichever thread started them, and whether or not it waits for them."""
    with _STARTING:
        _end_groups(list(_RUNNING))
        _RUNNING.clear()


def refuse_new_commands() -> None:
    """After an interruption, no other thread may go on to reset a sandbox."""
    _CLOSED.set()


def _spawn_and_note(argv: Sequence[str], cwd: Path | None, merged: bool) -> Process:
    with _STARTING:
        if _CLOSED.is_set():
            raise CommandFailed("the run was interrupted")
        _RUNNING.add(process := _spawn(argv, cwd, subprocess.STDOUT if merged else subprocess.PIPE))
    return process


def _spawn(argv: Sequence[str], cwd: Path | None, stderr: int) -> Process:
    if not argv or not argv[0]:
        raise CommandFailed("the command is empty")
    try:
        return subprocess.Popen(
            argv,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            cwd=cwd,
            start_new_session=True,
        )
    except OSError as error:
        if cwd is not None and not os.path.isdir(cwd):
            raise CommandFailed(f"{argv[0]} cannot start: {cwd} is not a folder") from None
        if isinstance(error, FileNotFoundError):
            raise CommandFailed(f"{argv[0]} was not found") from None
        raise CommandFailed(f"{argv[0]} cannot start: {error.strerror}") from None
    except ValueError:
        raise CommandFailed(f"{argv[0]} cannot start: an argument is not valid text") from None


def _read(process: Process, program: str, timeout: float) -> Iterator[tuple[IO[bytes], bytes]]:
    """Yield output until the command exits, closing each pipe that ends."""
    deadline = time.monotonic() + timeout
    timed_out = CommandFailed(f"{program} timed out after {timeout:g} s")
    exited = last_round = False
    with selectors.DefaultSelector() as selector:
        for pipe in filter(None, (process.stdout, process.stderr)):
            selector.register(pipe, selectors.EVENT_READ, pipe)
        while selector.get_map() and not last_round:
            if not exited and process.poll() is not None:
                # Its children may hold the pipes for ever, so stop waiting for the end of file.
                exited, deadline = True, time.monotonic() + _LATE_OUTPUT_SECONDS
            last_round = time.monotonic() >= deadline
            if last_round and not exited:
                raise timed_out
            for key, _ in selector.select(0 if last_round else _POLL_SECONDS):
                if chunk := os.read(key.fd, _PIPE_BYTES):
                    yield key.data, chunk
                else:
                    selector.unregister(key.data)
                    key.data.close()
    try:
        process.wait(max(0, deadline - time.monotonic()))
    except subprocess.TimeoutExpired:
        raise timed_out from None


def _end_groups(processes: list[Process]) -> None:
    # SIGTERM comes first so that a client such as `docker run` or `sudo` can pass it on.
    try:
        _signal_groups(processes, signal.SIGTERM)
    finally:
        _signal_groups(processes, signal.SIGKILL)


def _signal_groups(processes: list[Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
    until = time.monotonic() + _STOP_SECONDS
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(0, until - time.monotonic()))


def _discard_later_output(pipe: IO[bytes]) -> None:
    """Give a daemon's inherited pipe a reader that outlives us, or SIGPIPE would kill it."""
    with suppress(OSError):
        reader = subprocess.Popen(
            ["cat"],
            stdin=pipe,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
        threading.Thread(target=reader.wait, daemon=True).start()
