"""Lets the sandbox's Python start while this one is still importing pydantic."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import tomli

from sandproof.packaging.cache import user_cache
from sandproof.transport.prefix import start_ahead
from sandproof.transport.probe_file import ProbeFile
from sandproof_schema import __version__
from sandproof_schema.protocols.requests import Ahead
from sandproof_schema.support.errors import SandproofError
from sandproof_schema.support.text import decode

_MOST_BYTES = 64 * 1024


@contextmanager
def head_start(
    config: Path, probe: Path | None, prefix: str | list[str] | None, purpose: Ahead
) -> Iterator[Path | ProbeFile | None]:
    """A bad config must start nothing, so only one that came through this block before has it.

    Gives the probe to use, already read if it was sent.
    """
    cache = user_cache()
    # An agent is never started ahead.
    if isinstance(prefix, str) or not (
        cache and config.is_file() and config.stat().st_size < _MOST_BYTES
    ):
        yield probe
        return
    content = config.read_bytes()
    digest = hashlib.sha256(__version__.encode() + content).hexdigest()
    # A fixed number of slots, so that generated configs cannot fill the cache.
    slot = cache / f"config-{digest[:2]}"
    sent = None
    # Whatever fails here fails again in the block, which reports it.
    with suppress(OSError, SandproofError):
        if slot.read_bytes() == digest.encode():
            sent = _start(content, config.absolute().parent, probe, prefix, purpose)
    yield sent or probe
    with suppress(OSError):
        slot.write_text(digest)


def _start(
    content: bytes, folder: Path, probe: Path | None, prefix: list[str] | None, purpose: Ahead
) -> ProbeFile | None:
    sandbox = tomli.loads(decode(content)).get("sandbox", {})
    if not (prefix := prefix or sandbox.get("exec")) or "upload" in sandbox:
        return None
    python, cwd = sandbox.get("python", "python3"), sandbox.get("cwd", "")
    start_ahead(sent := ProbeFile(probe), prefix, python, folder / cwd, purpose)
    return sent
