"""Fetches a grant's value, anew each time. Nothing that a source prints is ever logged."""

import asyncio
import os
import secrets
import signal
import time
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import NamedTuple

from sandproof_broker.core.refusals import Cause, Refusal
from sandproof_broker.secrets.policy import Capability

MAX_VALUE_BYTES = 64 * 1024


class Grant(NamedTuple):
    value: bytes
    expires: float


def canary() -> Grant:
    return Grant(f"canary-{secrets.token_hex(4)}".encode(), time.time() + 60)


async def fetch(capability: Capability, principal: str, folder: Path, timeout: float) -> Grant:
    source = (
        asyncio.to_thread(_from_file, folder / capability.file, capability.seconds)
        if capability.file is not None
        else _from_command(capability, principal, folder)
    )
    try:
        value, expires = await asyncio.wait_for(source, timeout)
    except (OSError, asyncio.TimeoutError):
        raise Refusal(Cause.SOURCE_FAILED) from None
    if not value.strip() or len(value) > MAX_VALUE_BYTES:
        raise Refusal(Cause.SOURCE_FAILED)
    if expires <= time.time():
        raise Refusal(Cause.SOURCE_STALE)
    return Grant(value.removesuffix(b"\n").removesuffix(b"\r"), expires)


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
    process = await asyncio.create_subprocess_exec(
        *capability.command or (),
        cwd=folder,
        env={**os.environ, **told},
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=DEVNULL,
        start_new_session=True,
    )
    assert process.stdout
    try:
        await process.stdout.readexactly(MAX_VALUE_BYTES + 1)
    except asyncio.IncompleteReadError as whole:
        if await process.wait() == 0:
            return Grant(whole.partial, expires)
    finally:
        if process.returncode != 0 or not process.stdout.at_eof():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    raise Refusal(Cause.SOURCE_FAILED)
