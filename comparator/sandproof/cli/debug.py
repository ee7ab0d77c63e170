"""Shows the traceback of each crash, for --debug."""

import logging
import traceback

from sandproof.support.terminal import say
from sandproof_schema.support.redaction import REDACTED, redact


class _Tracebacks(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        lines = [f"sandproof: {record.getMessage()}"]
        if error := record.exc_info and record.exc_info[1]:
            lines.append("Traceback (most recent call last):")
            lines += "".join(traceback.format_tb(error.__traceback__)).splitlines()
            # Its message may quote a secret of any shape.
            lines.append(f"{type(error).__name__}: {REDACTED}")
        say("\n".join(map(redact, lines)))


def show_tracebacks() -> None:
    logger = logging.getLogger("sandproof")
    logger.handlers, logger.propagate = [_Tracebacks()], False
    logger.setLevel(logging.DEBUG)
