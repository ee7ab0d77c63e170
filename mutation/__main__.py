"""Prints each mutant that no test notices, and then the count."""

import argparse
import importlib
import pkgutil
import sys

import pytest

from fixtures.lab.guard import require_seal
from mutation import recording
from mutation.session import Session
from sandproof import judging

# The most exacting first.
_TESTS = ("tests/verdict", "tests/logs", "mutation/replay.py", "tests/evidence")
_PYTEST = ("-qq", "--tb=no", "--assert=plain", "--capture=no", "-p", "no:cacheprovider")
_SURVIVORS = recording.FOLDER.with_name("survivors.txt")


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/mutate", description=__doc__)
    parser.add_argument("modules", nargs="*", metavar="MODULE", help="such as `direct`")
    parser.add_argument("--survivors", action="store_true", help="only those of the last run")
    parser.add_argument("--packages", required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    require_seal()
    # Last, so that mutmut's dependencies do not replace ours.
    sys.path.append(arguments.packages)
    from mutation.mutants import mutants_of

    recording.record_missing()
    names = arguments.modules or [one.name for one in pkgutil.iter_modules(judging.__path__)]
    modules = [importlib.import_module(f"{judging.__name__}.{name}") for name in names]
    mutants = [mutant for module in modules for mutant in mutants_of(module)]
    if arguments.survivors:
        last = _SURVIVORS.read_text()
        mutants = [mutant for mutant in mutants if f"\n{mutant.change}\n" in last]

    session = Session(mutants)
    if failure := pytest.main([*_PYTEST, *_TESTS], plugins=[session]):
        return failure
    _SURVIVORS.write_text("\n".join(map(str, session.survivors)))
    print(f"{len(mutants) - len(session.survivors)} of {len(mutants)} mutants were killed")
    return 0


sys.exit(main())
