"""Stderr, for what the user should see and no file should hold."""

import sys
from contextlib import suppress

from sandproof_schema.support.inert import inert_message


def say(message: str) -> None:
    """No work stops because this cannot be written."""
    # One write, since several runs may report at once.
    with suppress(OSError, ValueError, AttributeError):
        sys.stderr.write(inert_message(message) + "\n")


def tell(message: str) -> None:
    say(f"sandproof: {message}")
