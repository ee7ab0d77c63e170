"""Failures that reach the user as one message instead of a traceback."""


class SandproofError(Exception):
    """Something could not be done. The command line exits 3."""


class WriteError(SandproofError):
    """A file could not be written. What was found before that still stands."""


class UsageError(SandproofError):
    """The arguments or the config are wrong. The command line exits 2."""
