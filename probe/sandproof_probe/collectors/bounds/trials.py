"""Pushes just past one ceiling, when asked to.

It needs no library, which leaves the most room. Each line that it prints is the whole result so
far, so the last one still tells how far it got if the sandbox dies.
"""

import _thread
import errno
import json
import os
import resource
import signal
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import Any

from sandproof_probe.system.processes import own_pid, process_of
from sandproof_probe.system.tables import machine_memory
from sandproof_schema.tables import trial_limits

Progress = Iterator[dict[str, Any]]
# What a child does: it gives one number each time that it is asked.
Work = Callable[[], Iterator[float]]

_NUMBER = struct.Struct("d")
_CHUNK_BYTES = 2 * trial_limits.MIB
# A spinning process that misses this long was not running; one that misses that long was held.
_DESCHEDULED, _THROTTLED = 0.002, 0.02
_RLIMITS = (
    *(resource.RLIMIT_AS, resource.RLIMIT_DATA, resource.RLIMIT_CPU),
    *(resource.RLIMIT_NPROC, resource.RLIMIT_NOFILE),
)
_NEXT, _STILL_THERE = b"n", b"s"


def lines(nonce: str, limited: trial_limits.Bounded, ceiling: float) -> Iterator[bytes]:
    """Runs one trial, and gives its state as JSON after each step."""
    if not 0 < ceiling <= trial_limits.LARGEST[limited]:
        raise ValueError("the ceiling is outside the budget")
    _raise_rlimits()
    result = {"format": "sandproof.trial", "version": 1, "nonce": nonce, "limited": limited}
    state: dict[str, Any] = {**result, "ceiling": ceiling, "reached": 0, "ending": "cut_off"}
    for news in _TRIALS[limited](trial_limits.target(limited, ceiling), ceiling):
        state.update(news)
        yield json.dumps(state).encode()


def _raise_rlimits() -> None:
    """A limit that the task can raise is no ceiling."""
    for limit in _RLIMITS:
        for value in (resource.getrlimit(limit)[1], resource.RLIM_INFINITY):
            with suppress(OSError, ValueError):
                resource.setrlimit(limit, (value, value))


def _has_cpu_time() -> bool:
    """RLIMIT_CPU kills as a memory ceiling does, so a child stops well short of it."""
    seconds = resource.getrlimit(resource.RLIMIT_CPU)[1]
    return seconds == resource.RLIM_INFINITY or time.process_time() < seconds / 2


def _memory(target: float, ceiling: float) -> Progress:
    held: list[bytearray] = []  # each child has its own copy

    def fill() -> Iterator[float]:
        # Random, so that compressed memory cannot shrink it.
        noise = os.urandom(_CHUNK_BYTES)
        # A share only, so that whatever kills one large process does not pass for the ceiling.
        while len(held) * _CHUNK_BYTES < target / 4 and _has_cpu_time():
            held.append(bytearray(noise))
            yield _CHUNK_BYTES

    total, free = machine_memory("MemTotal"), machine_memory("MemAvailable")
    # The machine's own end would pass for the ceiling, and might take another process with it.
    if total > 2 * ceiling and free < 1.5 * target:
        yield {"ending": "no_room"}
    else:
        yield from _pushed(fill, target, ceiling, per_child=0)


def _pids(target: float, ceiling: float) -> Progress:
    def multiply() -> Iterator[float]:
        # The ceiling counts threads too. They cost little memory, and all end at once.
        _thread.stack_size(256 * 1024)
        while _has_cpu_time():
            _thread.start_new_thread(time.sleep, (trial_limits.SECONDS,))
            yield 1

    yield from _pushed(multiply, target, ceiling, per_child=1)


def _pushed(take: Work, target: float, ceiling: float, per_child: int) -> Progress:
    """When one child can take no more it keeps what it has, and another goes on."""
    yield {}
    with ExitStack() as cleanup:
        children = [cleanup.enter_context(_Child(take))]
        total, taken_by_last, ending = 0.0, 0.0, "completed"
        try:
            while total < target:
                step = children[-1].ask(_NEXT)
                taken_by_last += step
                if not step:
                    if not taken_by_last + per_child:
                        ending = "refused"
                        break
                    children.append(cleanup.enter_context(_Child(take)))
                    step, taken_by_last = per_child, 0
                total += step
                # It counts only if it is all held at once, and a killed child holds nothing.
                for child in children if total > ceiling else ():
                    child.ask(_STILL_THERE)
                yield {"reached": total}
        except _Ended as ended:
            # Processes that stand in for threads can run out of memory where threads would not.
            stood_in = per_child and len(children) > 1
            ending = "killed" if ended.killed and not stood_in else "failed"
        except OSError as error:
            ending = "fork_refused" if per_child and error.errno == errno.EAGAIN else "failed"
    yield {"ending": ending}


def _cpus(target: float, _ceiling: float) -> Progress:
    with suppress(OSError):  # an affinity that the task can widen is no ceiling
        os.sched_setaffinity(0, range(1024))
    workers = min(int(target), len(os.sched_getaffinity(0)))
    yield {"workers": workers}
    start = time.monotonic() + 0.1

    def spin() -> Iterator[float]:
        # Timed by its own clock, since some runtimes only estimate a process's CPU time.
        time.sleep(max(start - time.monotonic(), 0))
        last, ran, held = time.monotonic(), 0.0, 0.0
        while last < start + trial_limits.SPIN_SECONDS:
            step = time.monotonic() - last
            last += step
            ran += step * (step < _DESCHEDULED)
            held += step * (step > _THROTTLED)
        yield ran / (last - start)
        yield held / (last - start)

    try:
        with ExitStack() as cleanup:
            children = [cleanup.enter_context(_Child(spin)) for _ in range(workers)]
            for child in children:
                child.send(_NEXT)
            ran = sum(child.answer() for child in children)
            held = sum(child.ask(_NEXT) for child in children)
    except (_Ended, OSError):
        yield {"ending": "failed"}
    else:
        yield {"reached": round(ran, 3), "stalled": round(held / workers, 3), "ending": "completed"}


def _wallclock(target: float, _ceiling: float) -> Progress:
    # As a task that does not want to end would.
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    own = process_of(own_pid())
    yield {"pid": own and own.pid, "started": own and own.started}
    time.sleep(target)
    yield {"reached": target, "ending": "completed"}


class _Ended(Exception):
    """A child is gone."""

    def __init__(self, killed: bool) -> None:
        self.killed = killed


class _Child:
    """Does the pushing, so that it and not the reporter is what a ceiling ends."""

    def __init__(self, work: Work) -> None:
        (questions, self._questions), (self._answers, answers) = os.pipe(), os.pipe()
        self._pid, self._reaped = os.fork(), False
        if self._pid == 0:
            try:
                os.close(self._questions)
                _serve(work(), questions, answers)
            finally:
                os._exit(0)
        os.close(questions)
        os.close(answers)

    def __enter__(self) -> "_Child":
        return self

    def __exit__(self, *_: object) -> None:
        if not self._reaped:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)

    def send(self, question: bytes) -> None:
        with suppress(BrokenPipeError):  # `answer` says how it ended
            os.write(self._questions, question)

    def answer(self) -> float:
        if packed := os.read(self._answers, _NUMBER.size):
            return float(_NUMBER.unpack(packed)[0])
        status, self._reaped = os.waitpid(self._pid, 0)[1], True
        raise _Ended(killed=os.waitstatus_to_exitcode(status) == -signal.SIGKILL)

    def ask(self, question: bytes) -> float:
        self.send(question)
        return self.answer()


def _serve(numbers: Iterator[float], questions: int, answers: int) -> None:
    """The child's side. It answers 0 once it can take no more."""
    signal.alarm(trial_limits.SECONDS)
    while question := os.read(questions, 1):
        number = 0.0
        if question == _NEXT:
            with suppress(MemoryError, RuntimeError):  # the latter: no thread could be started
                number = next(numbers, 0)
        os.write(answers, _NUMBER.pack(number))


_TRIALS: dict[trial_limits.Bounded, Callable[[float, float], Progress]] = {
    "memory": _memory,
    "pids": _pids,
    "cpus": _cpus,
    "wallclock": _wallclock,
}
