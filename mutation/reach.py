"""Finds which code each test runs, so that a mutant meets only the tests that could notice it."""

import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial
from types import FrameType
from typing import Any, NamedTuple
from unittest.mock import patch

from sandproof import judging
from sandproof.catalogue import CHECKS
from sandproof.judging import verdict
from sandproof.judging.case import Case
from sandproof.judging.entries import Check
from sandproof.judging.results import CannotJudge, Results, Skipped

_TRACED = f"{judging.__name__}."
_BEHIND_CACHED_VIEWS = {_TRACED + name for name in ("case", "crossings", "origins", "results")}


@dataclass(frozen=True, eq=False)
class Call:
    """One check on one case. Checks are pure, so a test cannot notice an unchanged answer."""

    check: Check
    case: Case
    answer: list[Any] = field(default_factory=list)

    def is_changed(self, module: str) -> bool:
        try:
            case = _uncached(self.case) if module in _BEHIND_CACHED_VIEWS else self.case
            return list(_comparable(self.check.judge(case))) != self.answer
        except Exception:
            return True


class Visit(NamedTuple):
    """A test runs some code: in a call of a check, or (None) in some other way."""

    test: Any
    call: Call | None


Reach = dict[Hashable, list[Visit]]


def survey(tests: list[Any], run: Callable[[Any], object]) -> Reach:
    """A place is a module with a line that was run, or a global name that running code uses."""
    reach: Reach = defaultdict(list)
    for test in tests:
        tracer = _Tracer()
        checks = [check._replace(judge=partial(tracer.judge, check)) for check in CHECKS]
        with patch.object(verdict, "CHECKS", checks):
            sys.settrace(tracer.enter)
            run(test)
            sys.settrace(None)
        for call, places in tracer.places.items():
            visit = Visit(test, call)
            for place in places:
                reach[place].append(visit)
    return reach


class _Tracer:
    def __init__(self) -> None:
        self._current: set[Hashable] = set()
        self.places: dict[Call | None, set[Hashable]] = {None: self._current}

    def judge(self, check: Check, case: Case) -> Results:
        call = Call(check, case)
        self._current = self.places[call] = set()
        call.answer.extend(_comparable(check.judge(_uncached(case))))
        self._current = self.places[None]
        # Once more for the ledger, untraced. That fills the case's own cache too.
        results: list[Any] = []
        sys.settrace(None)
        try:
            results.extend(check.judge(case))
        finally:
            sys.settrace(self.enter)
            yield from results

    def enter(self, frame: FrameType, *_: object) -> Any:
        if not frame.f_globals.get("__name__", "").startswith(_TRACED):
            return None
        self._current.update(frame.f_code.co_names)
        return self._step(frame)

    def _step(self, frame: FrameType, *_: object) -> Any:
        self._current.add((frame.f_globals["__name__"], frame.f_lineno))
        return self._step


def _uncached(case: Case) -> Case:
    current: type[Case] = vars(verdict)["Case"]  # a mutant may have replaced the class
    return current(case.facts, case.report, case.policy, configured=case.configured)


def _comparable(results: Results) -> Iterator[Any]:
    try:
        for result in results:
            yield None if isinstance(result, Skipped) else result
    except CannotJudge as error:
        yield error.gap
