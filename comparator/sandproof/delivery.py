"""Runs the probe inside a sandbox by sending it to the sandbox's Python on stdin."""

import hashlib
import io
import re
import struct
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from sandproof.packaging import launcher, slices
from sandproof.process import Command, CommandFailed, Completed
from sandproof_probe.loader.manifest import (
    CANNOT_START,
    CANNOT_START_EXIT,
    ENTRY_POINT,
    FORMAT,
    NEEDS_SLICE,
    THIS_PYTHON_IS,
    AbiIndex,
    current_abi,
    read_manifest,
)
from sandproof_schema.errors import UsageError

MAX_OUTPUT_BYTES = 32 * 1024 * 1024

# It reads exact sizes and then a line, because some prefixes never pass on the end of input.
# It must stay one line with no single quote: see _stub.
_STUB = (
    "import sys;"
    "entry,archive=parts=[sys.stdin.buffer.read(size) for size in {sizes}];"
    "received=sum(map(len,parts));"
    "received=={total} or ("
    'print("{cannot_start}only %d of {total} bytes arrived; '
    'the exec prefix must pass stdin through"%received,file=sys.stderr),'
    "sys.exit({exit_code}));"
    "exec(entry,dict(delivered_archive=archive,delivered_plan=sys.stdin.buffer.readline))"
)

# Narrow, because the sandbox writes it and it is shown unredacted.
_UNSERVED_ABI = re.compile(
    rf"^{CANNOT_START}{THIS_PYTHON_IS}([a-z]{{1,8}}-?\d{{2,3}}[a-z]{{0,2}}(?:-\w{{1,12}}){{1,3}}),".encode(),
    re.MULTILINE,
)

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


class Probe:
    """A probe file, read once, so that its digest describes what was sent."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._learned_abis: dict[tuple[str, ...], str] = {}
        self._slices: dict[tuple[str, bool], bytes] = {}
        self._sent_ahead: dict[tuple[object, ...], Command] = {}
        try:
            if path.exists() and not path.is_file():
                raise UsageError(f"the probe {path} is not a file")
            self._content = path.read_bytes()
        except OSError as error:
            raise UsageError(f"cannot read the probe {path}: {error.strerror}") from None
        try:
            self._archive = ZipFile(io.BytesIO(self._content))
            self._entry_point = self._archive.read(ENTRY_POINT)
            self._abis = _abi_indexes(self._archive)
        except _UNREADABLE:
            raise self._foreign() from None

    @property
    def carries_interpreter(self) -> bool:
        return launcher.has_launcher(self._content)

    @cached_property
    def digest(self) -> str:
        """The file's SHA-256, in hex."""
        return hashlib.sha256(self._content).hexdigest()

    def send_ahead(self, exec_prefix: Sequence[str], python: str, cwd: Path | None) -> None:
        """Has the probe load, and wait for the plan that `deliver` brings."""
        if not self.carries_interpreter:
            interpreter, abi = (*exec_prefix, python), self._likeliest_abi()
            # `deliver` will try again, and report it.
            with suppress(CommandFailed):
                self._sent_ahead[interpreter, cwd, False] = self._send(interpreter, abi, cwd, False)

    def deliver(
        self,
        exec_prefix: Sequence[str],
        python: str,
        plan: bytes,
        *,
        timeout: float,
        cwd: Path | None = None,
        light: bool = False,
    ) -> Completed:
        """Run the probe on a one-line plan. With `light`, its libraries are left out."""

        def finish(command: Command, last_input: bytes) -> Completed:
            command.send(last_input)
            return command.finish(timeout=timeout, max_output=MAX_OUTPUT_BYTES)

        if self.carries_interpreter:
            shell = Command([*exec_prefix, "sh"], cwd)
            return finish(shell, launcher.shell_input(self._content, plan))
        interpreter, line = (*exec_prefix, python), plan + b"\n"
        abi = self._learned_abis.get(interpreter) or self._likeliest_abi()
        waiting = self._sent_ahead.pop((interpreter, cwd, light), None)
        completed = finish(waiting or self._send(interpreter, abi, cwd, light), line)
        if needed := self._abi_asked_for(completed):
            self._learned_abis[interpreter] = needed
            completed = finish(self._send(interpreter, needed, cwd, light), line)
        return _explain_python_2(completed)

    def _send(self, interpreter: Sequence[str], abi: str, cwd: Path | None, light: bool) -> Command:
        parts = (self._entry_point, self._slice(abi, light))
        command = Command([*interpreter, "-I", "-S", "-c", _stub(parts)], cwd)
        command.send(b"".join(parts))
        return command

    def _likeliest_abi(self) -> str:
        own = current_abi()
        return own if own in self._abis else next(iter(self._abis))

    def _abi_asked_for(self, completed: Completed) -> str | None:
        lines = _messages(completed).splitlines()
        for abi in self._abis:
            if f"{CANNOT_START}{NEEDS_SLICE}{abi}".encode() in lines:
                return abi
        return None

    def _slice(self, abi: str, light: bool) -> bytes:
        select = slices.light_members if light else slices.full_members
        if (abi, light) not in self._slices:
            try:
                members = select(self._archive, self._abis[abi])
                self._slices[abi, light] = slices.cut(self._archive, self._content, members)
            except _UNREADABLE:
                raise self._foreign() from None
        return self._slices[abi, light]

    def _foreign(self) -> UsageError:
        return UsageError(
            f"{self.path} is not a probe that this sandproof can send; "
            "make one with `sandproof build`"
        )


def unserved_abi(completed: Completed) -> str | None:
    """The sandbox's ABI, if the probe stopped because it holds no native code for it."""
    match = _UNSERVED_ABI.search(_messages(completed))
    return match[1].decode() if match else None


def _messages(completed: Completed) -> bytes:
    # Neither the exit code nor the stream is relied on: some prefixes lose or merge them.
    return completed.stderr + b"\n" + completed.stdout[:4096]


def _abi_indexes(archive: ZipFile) -> dict[str, AbiIndex]:
    manifest = read_manifest(archive)
    if manifest["format"] != FORMAT or not manifest["abis"]:
        raise ValueError("unknown manifest")
    return {
        abi: AbiIndex(
            magic=index["magic"], modules=dict(index["modules"]), bundled=dict(index["bundled"])
        )
        for abi, index in manifest["abis"].items()
    }


def _stub(parts: Sequence[bytes]) -> str:
    r"""The `-c` program, spelled so that it runs whether or not a shell unquotes it first.

    As it stands it is two string literals, the code and a comment:  '"\''"";CODE#'
    A shell, as behind ssh, sees one quoted word and leaves:         "\"";CODE#
    """
    sizes = [len(part) for part in parts]
    code = _STUB.format(
        sizes=sizes, total=sum(sizes), cannot_start=CANNOT_START, exit_code=CANNOT_START_EXIT
    )
    return f"""'"\\''"";{code}#'"""


def _explain_python_2(completed: Completed) -> Completed:
    # Python 2 rejects the option before any code of ours can speak.
    if b"Unknown option: -I" not in completed.stderr:
        return completed
    reason = f"{CANNOT_START}Python 2 is too old; 3.10 is the minimum\n"
    return Completed(CANNOT_START_EXIT, b"", reason.encode())
