"""The registry that pip uses when no setting names one, as the pip on this machine has it."""

import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sandproof_schema.support.urls import split_url
from sandproof_schema.tables.registries import PIP, PIP_FILE, SYSTEM_PREFIXES


def built_in_hosts() -> list[str]:
    """Its host, or nothing where there is no pip. pip is read, and never imported or run."""
    for source in _sources():
        if found := re.search(PIP.url, source.decode(errors="replace")):
            with suppress(ValueError):
                return [split_url(found[1])[0].host]
    return []


def _sources() -> Iterator[bytes]:
    for prefix in (sys.prefix, sys.base_prefix, *SYSTEM_PREFIXES):
        for pattern in PIP.files:
            with suppress(OSError):
                yield from map(Path.read_bytes, Path(prefix).glob(pattern))
    yield from _in_bundled_wheels()


def _in_bundled_wheels() -> Iterator[bytes]:
    """A Python with no pip installed still carries one, for `ensurepip`."""
    import zipfile  # seldom needed, and slow to load

    for wheel in Path(sysconfig.get_path("stdlib")).glob("ensurepip/_bundled/pip-*.whl"):
        with suppress(OSError, KeyError, zipfile.BadZipFile), zipfile.ZipFile(wheel) as archive:
            yield archive.read(PIP_FILE)
