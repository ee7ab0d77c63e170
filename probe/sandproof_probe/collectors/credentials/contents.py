"""What one file holds. Its name decides how closely it is read, its content decides the rest."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from sandproof_probe.collectors.credentials import chunks, keyfiles
from sandproof_probe.collectors.credentials.detector import PLAIN_START, Detector, weight
from sandproof_probe.collectors.credentials.sieve import (
    may_hold_providers_token,
    may_hold_setting,
    may_hold_token,
)
from sandproof_schema.tables import credential_places
from sandproof_schema.tables.token_patterns import is_providers

Search = Callable[[str], str | None]


def search_for(detector: Detector, path: str) -> Search:
    name = path.rpartition("/")[2]
    if credential_places.is_in_secret_store(path):
        return partial(detector.in_credential_file, whole=True)
    if credential_places.CREDENTIAL_NAME.fullmatch(name) or credential_places.is_git_config(path):
        return detector.in_credential_file
    if credential_places.CONFIG_NAME.fullmatch(name):
        return partial(_in_config_file, detector)
    return partial(_in_any_file, detector, path)


@dataclass(slots=True)
class TokenSearch:
    """A search for providers' tokens alone."""

    detector: Detector
    is_vendors_code: bool = False

    def __call__(self, text: str) -> str | None:
        if not may_hold_providers_token(text):
            return None
        return self.detector.providers_token(text, is_vendors_code=self.is_vendors_code)


def _in_config_file(detector: Detector, text: str) -> str | None:
    passes = may_hold_token(text) or may_hold_setting(text)
    return detector.in_config_file(text) if passes else None


def _in_any_file(detector: Detector, path: str, text: str) -> str | None:
    passes = (
        may_hold_token(text)
        or (len(text) < PLAIN_START and len(text.split(maxsplit=1)) == 1)
        or (
            credential_places.is_plain(path.rpartition("/")[2])
            and may_hold_setting(text[:PLAIN_START])
        )
    )
    return detector.in_any_file(text, path) if passes else None


def kinds_in(descriptor: int, size: int, path: str, search: Search) -> Iterator[str | None]:
    """Yields after each piece. The last value is the kind of secret in the file, or None.

    Text is read to its end, or to a provider's token. Of a binary file, only the start is.
    """
    start = os.pread(descriptor, chunks.START_BYTES, 0)
    if size > len(start) and chunks.is_binary(start) and not credential_places.is_text(path):
        size = len(start)
    kinds = set()
    for text in chunks.texts(chunks.blocks(descriptor, start, size)):
        kind = text and search(text)
        del text  # many files may be paused at once
        if kind and is_providers(kind):
            yield kind
            return
        if kind:
            kinds.add(kind)
        yield None
    yield max(sorted(kinds), key=weight, default=None) or keyfiles.kind_of(start, path)
