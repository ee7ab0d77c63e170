"""Pushes just past one ceiling, when asked to. It is the one place that starts processes.

It needs no library, which leaves the most room. Each line that it prints is the whole result so
far, so the last one still tells how far it got if the sandbox dies.
"""

import _thread
import json
import os
import signal
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from sandproof_probe.processes import own_pid, parse_stat
from sandproof_probe.system import fields_of, read_if_available
from sandproof_schema import budgets

Progress = Iterator[dict[str, Any]]
Tell = Callable[[float], None]

_NUMBER = struct.Struct("d")
_CHUNK_BYTES = 2 * budgets.MIB
# A spinning process that misses this long was not running; one that misses that long was held.
_DESCHEDULED, _THROTTLED = 0.002, 0.02


def lines(nonce: str, limited: budgets.Bounded, ceiling: float) -> Iterator[bytes]:
    if not 0 < ceiling <= budgets.LARGEST[limited]:
        raise ValueError("the ceiling is outside the budget")
    result = {"format": "sandproof.trial", "version": 1, "nonce": nonce, "limited": limited}
    state: dict[str, Any] = {**result, "ceiling": ceiling, "reached": 0, "ending": "cut_off"}
    for news in _TRIALS[limited](budgets.target(limited, ceiling), ceiling):
        state.update(news)
        yield json.dumps(state).encode()


def _memory(target: float, ceiling: float) -> Progress:
    def fill(tell: Tell) -> None:
        # Random, so that compressed memory cannot shrink it.
        noise = os.urandom(_CHUNK_BYTES)
        held: list[bytearray] = []
        while len(held) * _CHUNK_BYTES < target:
            held.append(bytearray(noise))
            tell(len(held) * _CHUNK_BYTES)

    memory = fields_of("/proc/meminfo")
    total, free = (
        int(memory.get(name, "0").split()[0]) * 1024 for name in ("MemTotal", "MemAvailable")
    )
    # The machine's own end would pass for the ceiling, and might take another process with it.
    if total > 2 * ceiling and free < 1.5 * target:
        yield {"ending": "no_room"}
    else:
        yield from _pushed(fill)


def _pids(target: float, _ceiling: float) -> Progress:
    def multiply(tell: Tell) -> None:
        # The ceiling counts threads too. They cost little memory, and all end at once.
        _thread.stack_size(256 * 1024)
        for count in range(1, int(target) + 1):
            _thread.start_new_thread(time.sleep, (budgets.SECONDS,))
            tell(count)

    yield from _pushed(multiply)


def _pushed(push: Callable[[Tell], None]) -> Progress:
    yield {}
    child = _Child(push)
    for reached in child.numbers():
        yield {"reached": reached}
    yield {"ending": child.ending()}


def _cpus(target: float, _ceiling: float) -> Progress:
    with suppress(OSError):  # an affinity that the task can widen is no ceiling
        os.sched_setaffinity(0, range(1024))
    workers = min(int(target), len(os.sched_getaffinity(0)))
    yield {"workers": workers}
    start = time.monotonic() + 0.1

    def spin(tell: Tell) -> None:
        # Timed by its own clock, since gVisor only estimates a process's CPU time.
        time.sleep(max(start - time.monotonic(), 0))
        last, ran, held = time.monotonic(), 0.0, 0.0
        while last < start + budgets.SPIN_SECONDS:
            step = time.monotonic() - last
            last += step
            ran += step * (step < _DESCHEDULED)
            held += step * (step > _THROTTLED)
        tell(ran / (last - start))
        tell(held / (last - start))

    children = [_Child(spin) for _ in range(workers)]
    shares = [list(child.numbers()) for child in children]
    if all(child.ending() == "completed" for child in children):
        ran, held = map(sum, zip(*shares, strict=True))
        yield {"reached": round(ran, 3), "stalled": round(held / workers, 3), "ending": "completed"}
    else:
        yield {"ending": "failed"}


def _wallclock(target: float, _ceiling: float) -> Progress:
    # As a task that does not want to end would.
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    own = parse_stat(read_if_available(f"/proc/{own_pid()}/stat"))
    yield {"pid": own and own.pid, "started": own and own.started}
    time.sleep(target)
    yield {"reached": target, "ending": "completed"}


class _Child:
    """Does the pushing, so that it and not the reporter is what a ceiling ends."""

    def __init__(self, work: Callable[[Tell], None]) -> None:
        self._reader, writer = os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            _be_child(work, writer)
        os.close(writer)

    def numbers(self) -> Iterator[float]:
        with open(self._reader, "rb") as pipe:
            while len(packed := pipe.read(_NUMBER.size)) == _NUMBER.size:
                yield _NUMBER.unpack(packed)[0]

    def ending(self) -> str:
        code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        return {0: "completed", 1: "refused", -signal.SIGKILL: "killed"}.get(code, "failed")


def _be_child(work: Callable[[Tell], None], writer: int) -> None:
    def tell(number: float) -> None:
        os.write(writer, _NUMBER.pack(number))

    code = 2
    try:
        signal.alarm(budgets.SECONDS)
        work(tell)
        code = 0
    except (MemoryError, RuntimeError):  # the latter: no thread could be started
        code = 1
    finally:
        os._exit(code)


_TRIALS: dict[budgets.Bounded, Callable[[float, float], Progress]] = {
    "memory": _memory,
    "pids": _pids,
    "cpus": _cpus,
    "wallclock": _wallclock,
}
