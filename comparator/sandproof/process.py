"""Running the operator's commands, which may hang, flood or leave children behind.

Errors name the program alone, because its arguments may hold a secret.
"""

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from sandproof_schema.errors import SandproofError

STDERR_TAIL_BYTES = 16 * 1024

_PIPE_BYTES = 1024 * 1024  # The most a pipe holds, so one read empties it.
_POLL_SECONDS = 0.05
_LATE_OUTPUT_SECONDS = 0.2
_STOP_SECONDS = 1.0


class CommandFailed(SandproofError):
    """A command could not start, ran too long or printed too much."""


class Completed(NamedTuple):
    exit_code: int  # Negative when a signal ended the command.
    stdout: bytes
    stderr: bytes  # The last STDERR_TAIL_BYTES only.


def run_command(
    argv: Sequence[str],
    *,
    stdin: bytes = b"",
    timeout: float,
    max_output: int,
    cwd: Path | None = None,
) -> Completed:
    """Run a command to its end. A non-zero exit is returned, not raised."""
    stdout, stderr = bytearray(), b""
    with _started(argv, cwd, stderr=subprocess.PIPE) as process:
        for pipe, chunk in _exchange(process, argv[0], stdin, timeout):
            if pipe is process.stderr:
                stderr = (stderr + chunk)[-STDERR_TAIL_BYTES:]
            elif len(stdout) + len(chunk) > max_output:
                raise CommandFailed(f"{argv[0]} printed more than the limit of {max_output} bytes")
            else:
                stdout += chunk
    return Completed(process.returncode, bytes(stdout), stderr)


def stream_command(
    argv: Sequence[str], *, timeout: float, cwd: Path | None = None
) -> Iterator[bytes]:
    """Yield a command's stdout and stderr, merged. Closing the iterator ends the command."""
    with _started(argv, cwd, stderr=subprocess.STDOUT) as process:
        for _, chunk in _exchange(process, argv[0], b"", timeout):
            yield chunk
    if process.returncode < 0:
        raise CommandFailed(f"{argv[0]} was ended by signal {-process.returncode}")
    if process.returncode > 0:
        raise CommandFailed(f"{argv[0]} exited with status {process.returncode}")


@contextmanager
def _started(
    argv: Sequence[str], cwd: Path | None, *, stderr: int
) -> Iterator[subprocess.Popen[bytes]]:
    process = _spawn(argv, cwd, stderr)
    succeeded = False
    try:
        yield process
        succeeded = process.returncode == 0
    finally:
        if not succeeded:
            _end_group(process)
        for pipe in (process.stdin, process.stdout, process.stderr):
            if pipe is not None and not pipe.closed:
                if succeeded and pipe is not process.stdin:
                    _discard_later_output(pipe)
                pipe.close()


def _spawn(argv: Sequence[str], cwd: Path | None, stderr: int) -> subprocess.Popen[bytes]:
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


def _exchange(
    process: subprocess.Popen[bytes], program: str, stdin: bytes, timeout: float
) -> Iterator[tuple[IO[bytes], bytes]]:
    """Feed stdin and yield output until the command exits, closing each pipe that ends."""
    deadline = time.monotonic() + timeout
    timed_out = CommandFailed(f"{program} timed out after {timeout:g} s")
    unsent = memoryview(stdin)
    exited = last_round = False
    with selectors.DefaultSelector() as selector:
        _watch(selector, process)
        while selector.get_map() and not last_round:
            if not exited and process.poll() is not None:
                # Its children may hold the pipes for ever, so stop waiting for the end of file.
                exited, deadline = True, time.monotonic() + _LATE_OUTPUT_SECONDS
            last_round = time.monotonic() >= deadline
            if last_round and not exited:
                raise timed_out
            for key, _ in selector.select(0 if last_round else _POLL_SECONDS):
                pipe = key.data
                if pipe is process.stdin:
                    unsent = _send(key.fd, unsent)
                    if unsent:
                        continue
                elif chunk := os.read(key.fd, _PIPE_BYTES):
                    yield pipe, chunk
                    continue
                selector.unregister(pipe)
                pipe.close()
    try:
        process.wait(max(0, deadline - time.monotonic()))
    except subprocess.TimeoutExpired:
        raise timed_out from None


def _watch(selector: selectors.BaseSelector, process: subprocess.Popen[bytes]) -> None:
    if process.stdin is not None:
        os.set_blocking(process.stdin.fileno(), False)
        selector.register(process.stdin, selectors.EVENT_WRITE, process.stdin)
    for pipe in (process.stdout, process.stderr):
        if pipe is not None:
            selector.register(pipe, selectors.EVENT_READ, pipe)


def _send(descriptor: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(descriptor, unsent) :]
    except BlockingIOError:
        return unsent
    except BrokenPipeError:
        return unsent[:0]


def _end_group(process: subprocess.Popen[bytes]) -> None:
    # SIGTERM comes first so that a client such as `docker run` or `sudo` can pass it on.
    try:
        _signal_group(process, signal.SIGTERM)
    finally:
        _signal_group(process, signal.SIGKILL)


def _signal_group(process: subprocess.Popen[bytes], number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
        os.killpg(process.pid, number)
        process.wait(_STOP_SECONDS)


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
