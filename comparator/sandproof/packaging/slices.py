"""Cuts from a probe file the smaller archive that one sandbox needs."""

import copy
import io
import struct
from collections.abc import Collection
from zipfile import ZipFile

from sandproof_probe.loader.importer import BYTECODE, SOURCES, bytecode_member
from sandproof_probe.loader.manifest import MANIFEST, OWN_PACKAGES, AbiIndex, native_members

# A zip member's local header ends with the lengths of its name and of its extra field.
_LOCAL_HEADER = struct.Struct("<26xHH")


def light_members(archive: ZipFile, index: AbiIndex) -> set[str]:
    """Our own packages. Their source goes too, so that any supported Python can run them."""
    roots = (SOURCES, f"{BYTECODE}{index['magic']}/")
    folders = tuple(f"{root}{package}/" for root in roots for package in OWN_PACKAGES)
    return {MANIFEST, *(name for name in archive.namelist() if name.startswith(folders))}


def full_members(archive: ZipFile, index: AbiIndex) -> set[str]:
    """Our own packages and one ABI's libraries: as bytecode where there is some, else as source."""
    names = set(archive.namelist())
    members = light_members(archive, index) | native_members(index)
    for name in names:
        if name.startswith(SOURCES):
            compiled = bytecode_member(name.removeprefix(SOURCES), index["magic"])
            members.add(compiled if compiled in names else name)
    return members


def cut(archive: ZipFile, content: bytes, members: Collection[str]) -> bytes:
    """A zip of the named members. `content` is the archive's bytes; nothing is recompressed."""
    output = io.BytesIO()
    directory = []
    for member in archive.infolist():
        if member.filename in members:
            start = member.header_offset
            header_size = _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack_from(content, start))
            moved = copy.copy(member)
            moved.header_offset = output.tell()
            directory.append(moved)
            output.write(memoryview(content)[start : start + header_size + member.compress_size])
    # zipfile cannot copy compressed members, but it writes the directory for them on closing.
    with ZipFile(output, "w") as result:
        result.filelist.extend(directory)
    return output.getvalue()
