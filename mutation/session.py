"""A pytest plugin that runs the tests once as they are, and then against each mutant."""

import gc
import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from types import FrameType
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from mutation.mutant import Mutant

# The sweeps over every field would take most of the run. Leaving them out can only add survivors.
_SLOWEST_TEST_SECONDS = 0.2
_ENDLESS_SECONDS = 60


class Session:
    def __init__(self, mutants: Sequence[Mutant]) -> None:
        self._mutants = mutants
        self._modules = {mutant.module for mutant in mutants}
        # The quick tests, quickest first, and for each module and line the ones that run it.
        self._tests: list[pytest.Item] = []
        self._covering: dict[tuple[str, int], set[pytest.Item]] = defaultdict(set)
        self.survivors: list[Mutant] = []

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            pytest.exit("the tests could not be collected")
        self._survey(session.items)
        gc.freeze()
        for count, mutant in enumerate(self._mutants, 1):
            if killer := self._killer(mutant):
                # Neighbouring mutants tend to fall to the same test.
                self._tests.remove(killer)
                self._tests.insert(0, killer)
            else:
                self.survivors.append(mutant)
                print(f"[{count} of {len(self._mutants)}] {mutant}", flush=True)
        return True

    def _survey(self, tests: Sequence[pytest.Item]) -> None:
        seconds = {}
        for test in tests:
            # This also sets up the session's fixtures, which then last for every mutant.
            started = time.process_time()
            if not _passes(test):
                pytest.exit(f"{test.nodeid} fails with no mutant")
            seconds[test] = time.process_time() - started
        quick = [test for test in tests if seconds[test] < _SLOWEST_TEST_SECONDS]
        self._tests = sorted(quick, key=seconds.__getitem__)
        print(f"{len(quick)} of {len(tests)} tests are quick enough to use\n", flush=True)
        for test in quick:
            self._trace(test)

    def _trace(self, test: pytest.Item) -> None:
        def note(frame: FrameType, *_: object) -> Any:
            module = frame.f_globals.get("__name__")
            if module not in self._modules:
                return None
            self._covering[module, frame.f_lineno].add(test)
            return note

        sys.settrace(note)
        _passes(test)
        sys.settrace(None)

    def _killer(self, mutant: Mutant) -> pytest.Item | None:
        covering = set().union(*(self._covering[mutant.module, line] for line in mutant.lines))
        tests = [test for test in self._tests if test in covering or not mutant.lines]
        if not tests:
            return None
        # The child writes a byte as it starts each test, so that even a crash names its killer.
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            survived = False
            try:
                signal.alarm(_ENDLESS_SECONDS)
                mutant.install()
                survived = all(os.write(writer, b".") and _passes(test) for test in tests)
            finally:
                os._exit(0 if survived else 1)
        os.close(writer)
        with open(reader, "rb") as progress:
            started = len(progress.read())
        return tests[max(started, 1) - 1] if os.waitpid(child, 0)[1] else None


def _passes(test: pytest.Item) -> bool:
    # With the session as the next item, its fixtures are not torn down.
    next_item: Any = test.session
    return not any(report.failed for report in runtestprotocol(test, log=False, nextitem=next_item))
