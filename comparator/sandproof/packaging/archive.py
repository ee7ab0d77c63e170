"""Builds the probe file: an archive in shiv's layout, with our loader in place of its bootstrap.

shiv's own bootstrap unpacks into the home folder, which a hardened sandbox does not allow.
"""

import hashlib
import io
import json
import os
import stat
import subprocess
import sys
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from shiv.builder import write_to_zipapp

from sandproof.packaging.contents import Contents, NativeCode
from sandproof_probe.loader.importer import ORIGIN, SOURCES, bytecode_member
from sandproof_probe.loader.manifest import (
    ENTRY_POINT,
    FORMAT,
    MANIFEST,
    NATIVE,
    AbiIndex,
    Manifest,
)
from sandproof_schema import REVISION
from sandproof_schema.support.errors import SandproofError

_SHEBANG = b"#!/usr/bin/env python3\n"
_ENTRY_POINT_SOURCE = "sandproof_probe/loader/__main__.py"
_ZIP_EPOCH = (1980, 1, 1, 0, 0, 0)
_READABLE_FILE = os.stat_result((stat.S_IFREG | 0o644, *[0] * 9))


def build_archive(contents: Contents, head: bytes | None = None) -> bytes:
    """The probe file. The same contents and the same Python here always give the same bytes.

    `head` takes the place of the `#!` line.
    """
    sources = dict(contents.sources)
    members = {ENTRY_POINT: sources.pop(_ENTRY_POINT_SOURCE)}
    members |= {SOURCES + name: source for name, source in sources.items()}
    if any(map(_magic, contents.native)):
        with TemporaryDirectory(prefix="sandproof-build-") as scratch:
            members |= _compile(sources, Path(scratch, "stage"))
    members |= _native_code_and_manifest(contents)
    members |= {f"licenses/{name}": text for name, text in contents.licences.items()}
    output = io.BytesIO()
    output.write(head or _SHEBANG)
    with ZipFile(output, "w") as archive:
        for name, data in sorted(members.items()):
            # A Python without zlib can still run a stored entry point, and say what is wrong.
            compression = ZIP_STORED if name == ENTRY_POINT else ZIP_DEFLATED
            write_to_zipapp(archive, name, data, _ZIP_EPOCH, compression, _READABLE_FILE)
    return output.getvalue()


def _magic(abi: str) -> str:
    """Only this Python's bytecode can be made here. Other versions run from source."""
    return MAGIC_NUMBER.hex() if abi.startswith(f"{sys.implementation.cache_tag}-") else ""


def _compile(sources: dict[str, bytes], stage: Path) -> dict[str, bytes]:
    for name, source in sources.items():
        (stage / name).parent.mkdir(parents=True, exist_ok=True)
        (stage / name).write_bytes(source)
    # In a fresh process, because marshal's output depends on the hash seed and on what is interned.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PYTHON") or name == "PYTHONHOME"
    }
    # Docstrings are a quarter of pydantic's bytecode, and are left out.
    options = ["-q", "-b", "-o", "2", "-d", ORIGIN, "--invalidation-mode", "unchecked-hash"]
    compiler = subprocess.run(
        [sys.executable, "-S", "-m", "compileall", *options, stage.name],
        cwd=stage.parent,
        env={**environment, "PYTHONHASHSEED": "0"},
        capture_output=True,
        check=False,
    )
    if compiler.returncode != 0:
        details = (compiler.stdout + compiler.stderr).decode(errors="replace").strip()
        raise SandproofError(f"cannot build: compiling failed\n{details}")
    magic = MAGIC_NUMBER.hex()
    return {bytecode_member(name, magic): (stage / f"{name}c").read_bytes() for name in sources}


def _native_code_and_manifest(contents: Contents) -> dict[str, bytes]:
    members = {}

    def store(code: bytes) -> str:
        # Named by content: different builds share a file name, and ABIs share builds.
        member = NATIVE + hashlib.sha256(code).hexdigest()
        members[member] = code
        return member

    def index(abi: str, native: NativeCode) -> AbiIndex:
        return AbiIndex(
            magic=_magic(abi),
            modules={name: store(code) for name, code in native.modules.items()},
            bundled={
                name: {
                    file: store(lib) for file, lib in native.bundled.items() if _needs(code, file)
                }
                for name, code in native.modules.items()
            },
        )

    abis = {abi: index(abi, native) for abi, native in contents.native.items()}
    manifest = Manifest(format=FORMAT, revision=REVISION, versions=contents.versions, abis=abis)
    members[MANIFEST] = json.dumps(manifest, indent=2, sort_keys=True).encode()
    return members


def _needs(module: bytes, library: str) -> bool:
    return f"{library}\0".encode() in module
