"""A pytest plugin that runs the tests once as they are, and then against each mutant."""

import gc
import os
import signal
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from mutation.mutant import Mutant
from mutation.reach import Reach, survey

# The sweeps over every field would take most of the run. Leaving them out can only add survivors.
_SLOWEST_TEST_SECONDS = 0.2
_ENDLESS_SECONDS = 60


class Session:
    def __init__(self, mutants: Sequence[Mutant]) -> None:
        self._mutants = mutants
        self._mutated = False
        self._tests: list[pytest.Item] = []
        self._reach: Reach = {}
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
        # A first run may also set up the session's fixtures, which then last for every mutant.
        self._tests = [test for test in tests if _is_quick(test) or _is_quick(test)]
        print(f"{len(self._tests)} of {len(tests)} tests are quick enough to use\n", flush=True)
        self._reach = survey(self._tests, _passes)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo and self._mutated:
            os._exit(1)  # describing a failure takes longer than the test

    def _killer(self, mutant: Mutant) -> pytest.Item | None:
        calls = defaultdict(set)
        for place in mutant.places:
            for test, call in self._reach[place]:
                calls[test].add(call)
        tests = [test for test in self._tests if test in calls]
        if not tests:
            return None
        # The child writes a byte as it starts each test, so that even a crash names its killer.
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            survived = False
            try:
                signal.alarm(_ENDLESS_SECONDS)
                self._mutated = True
                mutant.install()
                for test in tests:
                    os.write(writer, b".")
                    if any(call is None or call.is_changed(mutant.module) for call in calls[test]):
                        _passes(test)
                survived = True
            finally:
                os._exit(0 if survived else 1)
        os.close(writer)
        with open(reader, "rb") as progress:
            started = len(progress.read())
        return tests[max(started, 1) - 1] if os.waitpid(child, 0)[1] else None


def _is_quick(test: pytest.Item) -> bool:
    started = time.process_time()
    if not _passes(test):
        pytest.exit(f"{test.nodeid} fails with no mutant")
    return time.process_time() - started < _SLOWEST_TEST_SECONDS


def _passes(test: pytest.Item) -> bool:
    # With the session as the next item, its fixtures are not torn down.
    next_item: Any = test.session
    return not any(report.failed for report in runtestprotocol(test, log=False, nextitem=next_item))
