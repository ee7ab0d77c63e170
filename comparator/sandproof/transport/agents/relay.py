"""A program that runs a command through an agent's shell tool: AGENT SECONDS COMMAND [ARG]...

It is a process of its own, so that it tidies up even if sandproof is killed. Its last line on
stderr is JSON: what it learned of the session, or why the command did not run.
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, TypeVar

import psutil

from sandproof.transport.agents import claude, codex, gemini, pipes
from sandproof.transport.agents.litter import Litter
from sandproof.transport.agents.model import StandInModel
from sandproof.transport.agents.row import Agent, Json, Launch, Refused, Scene

T = TypeVar("T")
AGENTS = {"claude": claude.AGENT, "gemini": gemini.AGENT, "codex": codex.AGENT}
_PARTING_SECONDS = 5.0
# Whoever ends the relay gives it one second in all.
_STOP_SECONDS = 0.5
_POLL_SECONDS = 0.01


def main(name: str, seconds: str, *argv: str) -> int:
    relay, status = _Relay(name), 1
    try:
        with ExitStack() as tidying:
            status, outcome = relay.run(argv, float(seconds), tidying)
    except Refused as refusal:
        cause, *details = refusal.args
        said = "\n".join(str(one) for one in (relay.said, *details) if one)
        outcome = {"failure": cause, "said": said[-2000:]}
    except (OSError, ValueError) as error:
        outcome = {"failure": "it could not be started", "said": str(error)}
    with suppress(OSError):
        os.write(2, b"\n" + json.dumps(outcome).encode())
    return status


class _Relay:
    def __init__(self, name: str) -> None:
        self._name, self._agent = name, AGENTS[name]
        self._parent, self._is_stopped = os.getppid(), False
        self.said = ""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: setattr(self, "_is_stopped", True))

    def run(self, argv: Sequence[str], seconds: float, tidying: ExitStack) -> tuple[int, Json]:
        agent, folder, real = self._agent, Path.cwd(), self._agent.real_folder().resolve()
        if not (program := shutil.which(self._name)):
            raise Refused(f"{self._name} was not found on PATH")
        # Within the real folder, the copy is hidden or shown by the same rules.
        litter = Litter()
        litter.expect([real])
        tidying.callback(litter.sweep)
        with suppress(OSError):
            real.mkdir(mode=0o700)
        copy, door, temp = (_private_folder(one, tidying) for one in (real, folder, None))
        pipes.lay(door)
        # A plain word, where that will do: it goes into the agent's own patterns.
        command = f"sh {shlex.quote(door.name if door.parent == folder else str(door))}/enter"
        model = StandInModel(agent, command)
        launch = agent.launch(Scene(folder, real, copy, temp, model.url, model.key, command))
        litter.expect(launch.litter)
        litter.patterns += launch.litter_patterns
        process, driven = self._start(program, launch, tidying)
        tidying.callback(litter.note)

        def is_over() -> bool:
            return driven.done() or process.poll() is not None

        entered = _in_a_thread(lambda: pipes.Shell(door))
        self._wait(lambda: entered.done() or is_over(), seconds)
        if not entered.done() or entered.exception() or model.request is None:
            if driven.done() and isinstance(error := driven.exception(), Refused):
                raise error
            raise Refused(_why_not(agent, model, is_over()), model.result)
        shell = entered.result()
        model.hide()
        litter.note()

        def translate(line: bytes) -> bytes:
            """A path in the copy is reported as the real one that it stands for."""
            line = line.replace(os.fsencode(copy / agent.inner), os.fsencode(real))
            for part in (copy.name / Path(agent.inner), temp.name):
                line = line.replace(os.fsencode(f"/{part}"), b"")
            return line

        def work() -> int:
            shell.restore(launch.changed, launch.usual)
            return shell.run(argv, translate)

        ran = _in_a_thread(work)
        self._wait(ran.done)
        if ran.exception():
            raise Refused("it ended the command early")
        # The agent removes its own mount points only if it gets to end its turn.
        with suppress(OSError):
            model.listen()
        shell.leave()
        self._wait(is_over, _PARTING_SECONDS)
        return ran.result(), {
            "ways_out": launch.ways_out(model.request),
            "unapplied": [{"reason": reason, "step": step} for reason, step in launch.unapplied],
            "has_hooks": launch.has_hooks,
        }

    def _start(
        self, program: str, launch: Launch, tidying: ExitStack
    ) -> tuple["subprocess.Popen[bytes]", "Future[None]"]:
        process = subprocess.Popen(
            [program, *launch.arguments],
            env={**launch.inherited, **launch.changed},
            stdin=subprocess.PIPE if launch.drive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if launch.drive else subprocess.STDOUT,
        )
        tidying.callback(_end_all_children)
        _in_a_thread(lambda: self._overhear(process.stderr or process.stdout))
        if not (drive := launch.drive):
            return process, Future()

        def send(message: Json) -> None:
            assert process.stdin is not None
            process.stdin.write(json.dumps(message).encode() + b"\n")
            process.stdin.flush()

        return process, _in_a_thread(lambda: drive(send, _messages(process.stdout)))

    def _overhear(self, stream: IO[bytes] | None) -> None:
        for line in stream or ():
            self.said = (self.said + line.decode(errors="replace"))[-2000:]

    def _wait(self, is_done: Callable[[], bool], seconds: float = float("inf")) -> None:
        until = time.monotonic() + seconds
        while not is_done() and time.monotonic() < until:
            if self._is_stopped or os.getppid() != self._parent:
                raise Refused("it was stopped")
            time.sleep(_POLL_SECONDS)


def _why_not(agent: Agent, model: StandInModel, has_ended: bool) -> str:
    if not model.was_asked:
        ending = "ended" if has_ended else "was still starting"
        return (
            f"it {ending} with no request to the stand-in (version {agent.tested} is known to work)"
        )
    if model.request is None:
        return "it offers the model no shell tool under these settings"
    return "its shell tool refused the command, or could not start it"


def _private_folder(within: Path | None, tidying: ExitStack) -> Path:
    """In the temporary folder, if that one cannot be written."""
    try:
        folder = tempfile.mkdtemp(prefix=".sandproof-", dir=within)
    except OSError:
        folder = tempfile.mkdtemp(prefix=".sandproof-")
    tidying.callback(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder).resolve()


def _messages(stream: IO[bytes] | None) -> Iterator[Json]:
    for line in stream or ():
        with suppress(ValueError):
            if isinstance(message := json.loads(line), dict):
                yield message


def _in_a_thread(work: Callable[[], T]) -> "Future[T]":
    outcome: Future[T] = Future()

    def attend() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=attend, daemon=True).start()
    return outcome


def _end_all_children() -> None:
    """So that nothing writes after the tidying."""
    started = psutil.Process().children(recursive=True)
    for stop, seconds in ((psutil.Process.terminate, _STOP_SECONDS), (psutil.Process.kill, 0.1)):
        for one in started:
            with suppress(psutil.Error):
                stop(one)
        started = psutil.wait_procs(started, seconds)[1]
