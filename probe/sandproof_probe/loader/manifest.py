"""The archive's table of contents, and the name of the ABI that this interpreter needs."""

import json
import os
import sys
from collections.abc import Iterable
from importlib.machinery import EXTENSION_SUFFIXES
from typing import TypedDict
from zipfile import ZipFile

FORMAT = 2
MANIFEST = "sandproof.json"
ENTRY_POINT = "__main__.py"
NATIVE = "native/"
OWN_PACKAGES = ("sandproof_probe", "sandproof_schema")
LIBRARIES = ("orjson", "psutil", "pydantic")

CANNOT_START = "sandproof-probe: cannot start: "
CANNOT_START_EXIT = 3
NEEDS_SLICE = "this Python needs the slice for "
THIS_PYTHON_IS = "this Python is "


class AbiIndex(TypedDict):
    magic: str  # Of the bytecode this ABI runs, in hex. Empty if the archive has none.
    modules: dict[str, str]  # Native module name to archive member.
    bundled: dict[str, dict[str, str]]  # For each module, its own libraries: name to member.


class Manifest(TypedDict):
    format: int
    revision: int  # Of the plans that it follows.
    versions: dict[str, str]
    abis: dict[str, AbiIndex]


def read_manifest(archive: ZipFile) -> Manifest:
    manifest: Manifest = json.loads(archive.read(MANIFEST))
    return manifest


def native_members(index: AbiIndex) -> set[str]:
    libraries = (member for needed in index["bundled"].values() for member in needed.values())
    return {*index["modules"].values(), *libraries}


def summarise(abis: Iterable[str]) -> str:
    """Every combination in one word, such as `cpython-{310,311}-x86_64-{glibc,musl}`."""
    columns = (sorted(set(column)) for column in zip(*(a.split("-") for a in abis), strict=False))
    return "-".join(c[0] if len(c) == 1 else "{" + ",".join(c) + "}" for c in columns)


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
