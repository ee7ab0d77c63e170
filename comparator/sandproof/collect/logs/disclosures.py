"""Notes what our egress proxy tells of its allowlist in one run's records."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from pydantic import ValidationError

from sandproof.collect.logs.formats import LogReader
from sandproof.collect.logs.records import Fields
from sandproof_schema.protocols.disclosure import DIGEST_FIELD, LIST_FIELD, Disclosure
from sandproof_schema.support.tags import tag

_MARK = DIGEST_FIELD.encode()


class Disclosures:
    def __init__(self) -> None:
        # By principal, of each list that decided one of the run's requests.
        self.digests: dict[str, set[str]] = {}
        # By digest.
        self.lists: dict[str, Disclosure] = {}

    def watch(self, nonce: str, lines: Iterable[bytes]) -> Iterator[bytes]:
        """Passes each line on."""
        own, sought = tag(nonce, ""), nonce.encode()
        for line in lines:
            if sought in line and _MARK in line:
                for fields in LogReader().read(line) or ():
                    if str(fields.get("tag")).startswith(own) and DIGEST_FIELD in fields:
                        self._note(fields)
            yield line

    def _note(self, fields: Fields) -> None:
        self.digests.setdefault(str(fields.get("principal")), set()).add(str(fields[DIGEST_FIELD]))
        if LIST_FIELD in fields:
            with suppress(ValidationError):  # It then counts as missing.
                told = Disclosure.model_validate(fields[LIST_FIELD])
                self.lists[told.digest] = told
