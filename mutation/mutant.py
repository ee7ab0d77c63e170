"""One changed statement, and how it takes the original's place in memory."""

import sys
from collections.abc import Hashable, Sequence
from types import FunctionType
from typing import NamedTuple


class Mutant(NamedTuple):
    module: str
    line: int
    # A test that reaches none of these cannot notice it. See `mutation.reach`.
    places: Sequence[Hashable]
    # The whole top-level statement.
    source: str
    change: str

    def __str__(self) -> str:
        return f"{self.module.rpartition('.')[2]}.py:{self.line}\n{self.change}\n"

    def install(self) -> None:
        """There is no way back, so call it in a forked process."""
        names = vars(sys.modules[self.module])
        before = dict(names)
        exec(self.source, names)
        for name, old in before.items():
            new = names[name]
            if isinstance(old, FunctionType):
                # Tables hold functions too, so the old object has to change.
                old.__code__ = new.__code__
                old.__defaults__, old.__kwdefaults__ = new.__defaults__, new.__kwdefaults__
            elif new is not old:
                _rebind(name, old, new)


def _rebind(name: str, old: object, new: object) -> None:
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith(("sandproof.", "tests.")) and vars(module).get(name) is old:
            setattr(module, name, new)
