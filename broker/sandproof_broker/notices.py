"""What a service tells its operator, on standard error."""

import os
from contextlib import suppress


def tell_operator(message: str) -> None:
    # Standard error may be on the very disk that is full.
    with suppress(OSError):
        os.write(2, f"sandproof broker: {message}\n".encode(errors="replace"))
