"""The ways to start a Python in a sandbox: its own, a mounted one, or one that is unpacked."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from sandproof.packaging.launcher import Packed
from sandproof_schema.support.own_python import MOUNT_POINT, PROGRAM, command_in

_SHELL = ("sh",)
_ISOLATED = ("-I", "-S")


def python_word(code: str) -> str:
    r"""One line of code for `-c`, spelled so that it runs whether or not a shell unquotes it first.

    As it stands it is two string literals, the code and a comment:  '"\''"";CODE#'
    A shell, as behind ssh, sees one quoted word and leaves:         "\"";CODE#
    """
    return f"""'"\\''"";{code}#'"""


_PYTHON_STUB = python_word("import sys;exec(bytes(bytearray.fromhex(sys.argv.pop(1))))")
# Likewise: a string comes before the code, or else a comment.
_NODE_STUB = r"""'/*\'"*/"';eval(String(Buffer.from(process.argv[1],"hex")))//'"""


class Way(NamedTuple):
    argv: tuple[str, ...]
    # What an unpacker reads before Python starts.
    head: bytes = b""

    @classmethod
    def of_python(cls, *command: str) -> "Way":
        return cls((*command, *_ISOLATED))

    @classmethod
    def of_shell(cls, head: bytes) -> "Way":
        return cls(_SHELL, head)

    def for_stdin(self, arguments: Sequence[str]) -> tuple[tuple[str, ...], bytes]:
        """The command that gives Python these arguments, and what it must be sent first."""
        if self.argv == _SHELL:
            return _SHELL, f"set -- {shlex.join(arguments)}\n".encode() + self.head
        return (*self.argv, *arguments), self.head

    def for_file(self, path: str) -> list[str]:
        """The command that runs a parcel, which begins with `head`."""
        return [*self.argv, path, *(["--parcel"] if self.head else [])]


def others(python: str) -> Iterator[Way]:
    """Those that need no unpacking. `sandbox.python` may name the folder that is mounted."""
    named = [python.removesuffix(PROGRAM).rstrip("/")] if python.startswith("/") else []
    for folder in dict.fromkeys((*named, MOUNT_POINT)):
        yield Way.of_python(*command_in(folder))
    if named:  # The egress proxy's sandbox has the same setting, and an image of its own.
        yield Way.of_python("python3")


def unpackers(python: str, *, has_stdin: bool) -> Iterator[Callable[[Packed], Way]]:
    yield lambda packed: Way.of_shell(packed.for_shell())
    if has_stdin:
        for name in dict.fromkeys((python, "python")):
            yield partial(_by_program, (name, "-E", "-S", "-B", "-c", _PYTHON_STUB), "unpack.py")
        # Distroless images keep Node off the PATH.
        for name in ("node", "/nodejs/bin/node"):
            yield partial(_by_program, (name, "-e", _NODE_STUB), "unpack.js")


def _by_program(command: tuple[str, ...], source: str, packed: Packed) -> Way:
    """In hex, which no shell on the way takes for commands of its own."""
    arguments, content = packed.for_program(source)
    return Way((*command, *(one.encode().hex() for one in arguments)), content)
