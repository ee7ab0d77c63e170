"""A probe file, and the slices of it that a sandbox is sent."""

import hashlib
import io
import struct
import zlib
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from sandproof.packaging import default_probe, launcher, slices
from sandproof_probe.loader.manifest import (
    ENTRY_POINT,
    FORMAT,
    AbiIndex,
    Manifest,
    current_abi,
    read_manifest,
)
from sandproof_schema import REVISION
from sandproof_schema.support.errors import UsageError

# What zipfile and json raise on damaged or foreign input.
_UNREADABLE = (
    BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    RuntimeError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
)


class ProbeFile:
    """It is read once, so that its digest describes what was sent."""

    def __init__(self, named: Path | None) -> None:
        """With no path it is the default one, which gives way to one for the sandbox's Python."""
        self.path = path = named or default_probe()
        self.is_named = named is not None
        self._slices: dict[tuple[str, bool], bytes] = {}
        try:
            if path.exists() and not path.is_file():
                raise UsageError(f"the probe {path} is not a file")
            self.content = path.read_bytes()
        except OSError as error:
            raise UsageError(f"cannot read the probe {path}: {error.strerror}") from None
        try:
            self._archive = ZipFile(io.BytesIO(self.content))
            self.entry_point = self._archive.read(ENTRY_POINT)
            manifest = read_manifest(self._archive)
            self.abis = _abi_indexes(manifest)
        except _UNREADABLE:
            raise self._foreign() from None
        if manifest.get("revision") != REVISION:
            raise UsageError(
                f"another release of sandproof built {path}, so it makes other checks than "
                "this one judges; rebuild it with `sandproof build`"
            )

    @property
    def carries_interpreter(self) -> bool:
        return launcher.has_launcher(self.content)

    @property
    def head(self) -> bytes:
        """What comes before the zip."""
        return self.content[: min(one.header_offset for one in self._archive.infolist())]

    @cached_property
    def digest(self) -> str:
        """The file's SHA-256, in hex."""
        return hashlib.sha256(self.content).hexdigest()

    @property
    def likeliest_abi(self) -> str:
        own = current_abi()
        return own if own in self.abis else next(iter(self.abis))

    def slice(self, abi: str, *, light: bool) -> bytes:
        """The archive for one ABI. A light one has no libraries, and runs on any."""
        select = slices.light_members if light else slices.full_members
        if (abi, light) not in self._slices:
            try:
                members = select(self._archive, self.abis[abi])
                self._slices[abi, light] = slices.cut(self._archive, self.content, members)
            except _UNREADABLE:
                raise self._foreign() from None
        return self._slices[abi, light]

    def _foreign(self) -> UsageError:
        return UsageError(
            f"{self.path} is not a probe that this sandproof can send; "
            "make one with `sandproof build`"
        )


def _abi_indexes(manifest: Manifest) -> dict[str, AbiIndex]:
    if manifest["format"] != FORMAT or not manifest["abis"]:
        raise ValueError("unknown manifest")
    return {
        abi: AbiIndex(
            magic=index["magic"], modules=dict(index["modules"]), bundled=dict(index["bundled"])
        )
        for abi, index in manifest["abis"].items()
    }
