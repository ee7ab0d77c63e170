"""Providers' tokens in git's objects, whether or not a branch still leads to them."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from sandproof_probe.collectors.credentials import chunks
from sandproof_probe.collectors.credentials.contents import Search
from sandproof_probe.collectors.credentials.sieve import may_hold_providers_token
from sandproof_probe.git.checkout import entries_of
from sandproof_probe.git.encoding import Damaged, OutOfTime
from sandproof_probe.git.pack import BLOB, COMMIT, TAG, TREE, Content
from sandproof_probe.git.store import Store
from sandproof_probe.system.changes import Changes
from sandproof_probe.system.memory import NoRoom
from sandproof_probe.system.walk import Unsettled, Walk
from sandproof_schema.observations.credentials import History
from sandproof_schema.observations.walk import Limit

_MOST_NAMED = 20
# The files' names are a help, and no part of the finding.
_NAMING_SECONDS = 2.0
_LIMITS: dict[type[Exception], Limit] = {Damaged: "objects", NoRoom: "memory", OutOfTime: "time"}


def history_in(store: Store, search: Search, walk: Walk, changes: Changes) -> History | None:
    """What was not read becomes a cut of the walk."""
    place, kinds = os.path.dirname(store.folder), set()
    blobs: set[bytes] = set()

    def failed(path: str, error: OSError | Unsettled) -> None:
        if isinstance(error, PermissionError) and changes.can_unlock(path):
            error = Unsettled("locked")
        # Git needs no listing to open an object.
        elif isinstance(error, PermissionError) and os.access(f"{path}/.", os.F_OK):
            error = Unsettled("objects")
        # Never the file itself: a loose object's name is a hash of its content.
        walk.failed(place, place, error)

    for path in store.files(failed):
        try:
            for one in store.objects_in(path, (BLOB, COMMIT, TAG), _may_hold_token):
                if not (kind := next(filter(None, map(search, _texts(one))), None)):
                    continue
                kinds.add(kind)
                if isinstance(one, bytes | bytearray) and len(blobs) < _MOST_NAMED:
                    blobs.add(store.id_of(len(one), [one]))
        except OSError as error:
            failed(path, error)
        except (Damaged, NoRoom, OutOfTime) as error:
            failed(path, Unsettled(_LIMITS[type(error)]))
            if isinstance(error, OutOfTime):
                break
    if not kinds:
        return None
    store.until = min(store.until, time.monotonic() + _NAMING_SECONDS)
    names = sorted(set(_names(store, blobs)))
    return History(place=place, kinds=sorted(kinds)[:_MOST_NAMED], files=names)


def _may_hold_token(content: bytearray) -> bool:
    return may_hold_providers_token(chunks.as_text(content))


def _texts(content: Content) -> Iterator[str]:
    """An object is read as a file is: all of a text, and the start of anything else."""
    step = chunks.CHUNK_BYTES
    if isinstance(content, bytes | bytearray):
        if len(content) <= chunks.START_BYTES:
            return iter([chunks.as_text(content)])
        whole = content
        content = (bytes(whole[at : at + step]) for at in range(0, len(whole), step))
    first = next(content, b"")
    if chunks.is_binary(start := first[: chunks.START_BYTES]):
        return iter([chunks.as_text(start)])
    return chunks.texts(chain([first], content))


def _names(store: Store, blobs: set[bytes]) -> Iterator[str]:
    def names_one(tree: bytes | bytearray) -> bool:
        return any(blob in tree for blob in blobs)

    with suppress(OSError, Damaged, NoRoom, OutOfTime):
        for path in store.files(lambda *_: None):
            for tree in store.objects_in(path, (TREE,), names_one):
                if isinstance(tree, bytes | bytearray) and names_one(tree):
                    names = {blob: name for name, blob in entries_of(tree, store.id_bytes)}
                    yield from (names[one].decode(errors="replace") for one in blobs & names.keys())
                    blobs -= names.keys()
                if not blobs:
                    return
