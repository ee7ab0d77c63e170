"""What differs when the probe runs on a Python that sandproof brought. It needs no library."""

import os
import sys
from contextlib import suppress

from sandproof_schema.support.own_python import PROGRAM


def is_brought() -> bool:
    return sys.executable.endswith(PROGRAM)


def was_unpacked_in(folder: str) -> bool:
    """That changed the folder's time."""
    return is_brought() and os.path.realpath(os.path.dirname(sys.prefix)) == folder


def resolve_as_the_image_does() -> None:
    """With no nsswitch.conf, as on Alpine, our C library would pass over /etc/hosts."""
    if is_brought() and not os.path.exists("/etc/nsswitch.conf"):
        with suppress(ImportError, AttributeError):
            import ctypes

            ctypes.CDLL(None).__nss_configure_lookup(b"hosts", b"files dns")
