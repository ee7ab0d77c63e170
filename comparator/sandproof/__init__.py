"""Judge whether a sandbox holds. The names in `__all__` are the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING

from sandproof_schema import __version__
from sandproof_schema.errors import SandproofError, UsageError

if TYPE_CHECKING:
    from sandproof.api import Comparison, Result, check, diff, run

__all__ = [
    "Comparison",
    "Result",
    "SandproofError",
    "UsageError",
    "__version__",
    "check",
    "diff",
    "run",
]


def __getattr__(name: str) -> object:
    # On demand, so that the commands that need no pydantic do not wait for it.
    if name in __all__:
        return getattr(import_module("sandproof.api"), name)
    raise AttributeError(f"module 'sandproof' has no attribute {name!r}")
