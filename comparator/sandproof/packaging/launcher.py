"""Packs a Python for an unpacker: a shell, an old Python or Node, whichever the image has."""

import io
import json
import marshal
import re
import shlex
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from zipfile import ZipFile, ZipInfo

from sandproof_probe.system.memory import MIB, NO_ROOM
from sandproof_schema.support.own_python import LINKER, PROGRAM, command_in

if TYPE_CHECKING:
    from sandproof.packaging.interpreter import Interpreter

NO_FOLDER = "no folder is writable and executable, with room for a Python"
THIS_MACHINE_IS = "this machine is "

_INSIDE = Path(__file__).with_name("inside")
_FIRST_LINE = b"#!/bin/sh\n"
_PADDING = b"#" * 16 * 1024 + b"\n"  # dash reads its script 8 KiB at a time.
_OPTIONS = ("-I", "-S", "-B", "-X", "utf8", "-c", "import settle")
# What Python imports before it runs any code. Later versions have some of them built in.
_FIRST_MODULES = re.compile(r"(encodings/(__init__|aliases|utf_8)|codecs|io|abc|linecache)\.pyc?")
_PROBE_MIB = 48
_CGROUPS = [
    [f"/sys/fs/cgroup/memory.{name}" for name in ("max", "current", "stat")],
    [f"/sys/fs/cgroup/memory/memory.{one}" for one in ("limit_in_bytes", "usage_in_bytes", "stat")],
]


class Packed(NamedTuple):
    """With no files, an unpacker only says whether it could unpack one, and for which processor."""

    files: dict[str, bytes]
    folder_mib: int = 28

    def for_shell(self) -> bytes:
        """The script, and the files after it."""
        script = (_INSIDE / "unpack.sh").read_text()
        names = {"LINKER": LINKER, "PROGRAM": PROGRAM, "OPTIONS": shlex.join(_OPTIONS)}
        for name, value in {**self._settings, **names}.items():
            script = script.replace(f"@{name}@", str(value))
        return _PADDING.join((script.encode(), *self.files.values(), b""))

    def for_program(self, source: str) -> tuple[tuple[str, str], bytes]:
        """The unpacker's code and its first argument, and then its input."""
        job = {**self._settings, "cgroups": _CGROUPS, "command": [*command_in("{}"), *_OPTIONS]}
        return ((_INSIDE / source).read_text(), json.dumps(job)), b"".join(self.files.values())

    @property
    def _settings(self) -> dict[str, str | int]:
        return {
            "FILES": " ".join(f"{name}:{len(data)}" for name, data in self.files.items()),
            "PLACES": "/tmp /dev/shm /var/tmp /run",
            "FOLDER_MIB": self.folder_mib,
            "MEMORY_MIB": self.folder_mib + _PROBE_MIB,
            "NO_ROOM": NO_ROOM,
            "NO_FOLDER": NO_FOLDER,
            "THIS_MACHINE_IS": THIS_MACHINE_IS,
        }


def pack(python: "Interpreter") -> Packed:
    """What Python needs to start goes as it is. The rest is compressed, for settle.py."""
    from sandproof.packaging.interpreter import is_native, with_libraries

    files, library = python.files, f"lib/python{python.target.python}/"
    modules = f"{library}lib-dynload/"
    needed = (LINKER, PROGRAM, *(name for name in files if name.startswith(f"{modules}zlib.")))
    first = {name: files[name] for name in sorted(with_libraries(needed, files))}
    rest = {name: zlib.compress(files[name], 1) for name in sorted(files.keys() - first.keys())}
    with ZipFile(boot := io.BytesIO(), "w") as archive:
        # In a format that every Python reads.
        archive.writestr(ZipInfo("rest"), marshal.dumps(rest, 2))
        archive.writestr(ZipInfo("settle.py"), (_INSIDE / "settle.py").read_bytes())
        for name in rest:
            if _FIRST_MODULES.fullmatch(module := name.removeprefix(library)):
                archive.writestr(ZipInfo(module), files[name])
    first[f"lib/python{python.target.python.replace('.', '')}.zip"] = boot.getvalue()
    # By these two, Python finds its own folder.
    first |= {f"{library}os.py": b"", f"{modules}README": b""}
    written = (*first.values(), *(files[name] for name in rest if is_native(name)))
    return Packed(first, sum(map(len, written)) // MIB + 1)


def has_launcher(probe: bytes) -> bool:
    return probe.startswith(_FIRST_LINE)
