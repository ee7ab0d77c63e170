"""Threads that an interrupted run does not have to wait for."""

import threading
from collections.abc import Callable, Iterable
from functools import partial
from queue import SimpleQueue
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def in_background(work: Callable[[], R]) -> Callable[[], R]:
    """Starts the work. What it returns waits for the result, once, or raises as the work did."""
    outcomes: SimpleQueue[tuple[R] | Exception] = SimpleQueue()

    def run() -> None:
        try:
            outcomes.put((work(),))
        except Exception as error:
            outcomes.put(error)

    def result() -> R:
        if isinstance(outcome := outcomes.get(), Exception):
            raise outcome
        return outcome[0]

    threading.Thread(target=run, daemon=True).start()
    return result


def side_by_side(action: Callable[[T], R], items: Iterable[T]) -> list[R]:
    started = [in_background(partial(action, item)) for item in items]
    return [result() for result in started]
