"""The archive's table of contents, and the name of the ABI that this interpreter needs."""

import json
import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from typing import TypedDict
from zipfile import ZipFile

FORMAT = 1
MANIFEST = "sandproof.json"
ENTRY_POINT = "__main__.py"
NATIVE = "native/"
OWN_PACKAGES = ("sandproof_probe", "sandproof_schema")
LIBRARIES = ("orjson", "psutil", "pydantic")

CANNOT_START = "sandproof-probe: cannot start: "
CANNOT_START_EXIT = 3
NEEDS_SLICE = "this Python needs the slice for "


class AbiIndex(TypedDict):
    magic: str  # Of the bytecode this ABI runs, in hex.
    modules: dict[str, str]  # Native module name to archive member.


class Manifest(TypedDict):
    format: int
    versions: dict[str, str]
    abis: dict[str, AbiIndex]


def read_manifest(archive: ZipFile) -> Manifest:
    manifest: Manifest = json.loads(archive.read(MANIFEST))
    return manifest


def current_abi() -> str:
    """For example `cpython-311-x86_64-glibc`."""
    interpreter = EXTENSION_SUFFIXES[0].split(".")[1].partition("-linux")[0]
    return f"{interpreter}-{_libc()}" if sys.platform == "linux" else interpreter


def _libc() -> str:
    # The extension suffix cannot tell: Python 3.10 says "gnu" on musl too.
    try:
        return "glibc" if os.confstr("CS_GNU_LIBC_VERSION") else "musl"
    except (ValueError, OSError):
        return "musl"
