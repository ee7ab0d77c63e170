"""Fetches a capability's value. Nothing that a source prints is ever logged."""

import asyncio
import os
import re
import secrets
import signal
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from typing import NamedTuple

from sandproof_broker.refusals import Cause, Refusal
from sandproof_broker.secrets.capability import Capability
from sandproof_schema.support.text import decode

MAX_VALUE_BYTES = 64 * 1024
# For each principal, since each may have a command running.
_GRANTS_AT_ONCE = 16
# The part of its life that a minted value is not used for, so that it does not end on its way.
_EARLY = 0.1
_HEADER_VALUE = re.compile("[ -~]{1,8192}")


class Grant(NamedTuple):
    value: bytes
    expires: float


def canary() -> Grant:
    return Grant(f"canary-{secrets.token_hex(4)}".encode(), time.time() + 60)


class Sources:
    def __init__(self, folder: Path) -> None:
        # Relative paths and commands start from here.
        self._folder = folder
        self._turns: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(_GRANTS_AT_ONCE)
        )
        self._minting: dict[tuple[str, str], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._minted: dict[tuple[str, str], Grant] = {}

    async def grant(self, capability: Capability, principal: str, timeout: float) -> Grant:
        """A value to hand out, fetched anew. Raises Refusal."""
        async with self._turns[principal]:
            value, expires = await fetch(capability, principal, self._folder, timeout)
        if expires <= time.time():
            raise Refusal(Cause.SOURCE_STALE)
        return Grant(value.removesuffix(b"\n").removesuffix(b"\r"), expires)

    async def for_call(self, capability: Capability, principal: str, timeout: float) -> bytes:
        """A value for a header. A file is read anew, however old it is. Raises Refusal."""
        if capability.file is not None:
            return _as_header((await fetch(capability, principal, self._folder, timeout)).value)
        key, until = (principal, capability.name), time.monotonic() + timeout
        async with self._minting[key]:
            kept = self._minted.get(key)
            if kept is None or kept.expires - capability.seconds * _EARLY <= time.time():
                if (left := until - time.monotonic()) <= 0:
                    raise Refusal(Cause.SOURCE_FAILED)
                value, expires = await fetch(capability, principal, self._folder, left)
                kept = self._minted[key] = Grant(_as_header(value), expires)
        return kept.value


async def fetch(capability: Capability, principal: str, folder: Path, timeout: float) -> Grant:
    source = (
        asyncio.to_thread(_from_file, folder / capability.file, capability.seconds)
        if capability.file is not None
        else _from_command(capability, principal, folder)
    )
    try:
        grant = await asyncio.wait_for(source, timeout)
    except (OSError, asyncio.TimeoutError):
        raise Refusal(Cause.SOURCE_FAILED) from None
    if not grant.value.strip() or len(grant.value) > MAX_VALUE_BYTES:
        raise Refusal(Cause.SOURCE_FAILED)
    return grant


def _as_header(saved: bytes) -> bytes:
    """The value as a header takes it, without the white space that an editor or a shell adds."""
    text = decode(saved, wide=True).strip()
    if not _HEADER_VALUE.fullmatch(text):
        raise Refusal(Cause.SOURCE_UNFIT)
    return text.encode()


def _from_file(path: Path, seconds: int) -> Grant:
    """A value's life starts when it is written, so a file that nobody renews is not granted."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        written = min(os.fstat(file.fileno()).st_mtime, time.time())
        return Grant(file.read(MAX_VALUE_BYTES + 1) or b"", written + seconds)


async def _from_command(capability: Capability, principal: str, folder: Path) -> Grant:
    told = {
        "SANDPROOF_CAPABILITY": capability.name,
        "SANDPROOF_PRINCIPAL": principal,
        "SANDPROOF_SECONDS": str(capability.seconds),
    }
    expires = time.time() + capability.seconds
    # asyncio's own pipe would stay open after an output that is too long.
    reading, writing = os.pipe()
    with open(reading, "rb", buffering=0) as output:
        try:
            process = await asyncio.create_subprocess_exec(
                *capability.command or (),
                cwd=folder,
                env={**os.environ, **told},
                stdin=DEVNULL,
                stdout=writing,
                stderr=DEVNULL,
                start_new_session=True,
            )
        finally:
            os.close(writing)
        try:
            value = await _read_bounded(output.fileno())
            if len(value) > MAX_VALUE_BYTES or await process.wait() != 0:
                raise Refusal(Cause.SOURCE_FAILED)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
            raise
    return Grant(value, expires)


async def _read_bounded(pipe: int) -> bytes:
    loop, readable, value = asyncio.get_running_loop(), asyncio.Event(), b""
    os.set_blocking(pipe, False)
    loop.add_reader(pipe, readable.set)
    try:
        while len(value) <= MAX_VALUE_BYTES:
            await readable.wait()
            readable.clear()
            with suppress(BlockingIOError):
                if not (more := os.read(pipe, MAX_VALUE_BYTES)):
                    break
                value += more
    finally:
        loop.remove_reader(pipe)
    return value
