"""Whatever is done to a log, it verifies only if it shows its head and the records written."""

import gzip
import json
from contextlib import suppress

from fuzz.scratch import folder_with
from sandproof_broker.records import head
from sandproof_broker.records.chain import Link, chained
from sandproof_broker.records.verification import BrokenChain, Verified, verify


def _written() -> tuple[list[bytes], Link]:
    lines, last = [], Link()
    for number in range(3):
        line, last = chained({"host": f"{number}.example"}, last, opens_file=not number)
        lines.append(line)
    return lines, last


_LINES, _LAST = _written()
_WHOLE = b"".join(_LINES)
SEEDS = [
    _WHOLE,
    _LINES[0],
    b'notice\n{"ho\n' + _WHOLE,
    b"name | ".join(_LINES),
    gzip.compress(_WHOLE, mtime=0),
]


def _verified(files: dict[str, bytes], name: str) -> Verified | None:
    with folder_with(files) as folder, suppress(BrokenChain):
        return verify([folder / name])
    return None


def check(data: bytes) -> None:
    compressed = data.startswith(b"\x1f\x8b")
    name = "log.gz" if compressed else "log"
    assert _verified({name: data}, name) is None
    if not (verified := _verified({name: data, name + head.SUFFIX: head.written(_LAST)}, name)):
        return
    assert (verified.first, verified.last) == (1, _LAST)
    shown = []
    for line in (gzip.decompress(data) if compressed else data).splitlines():
        with suppress(ValueError):
            shown.append(json.loads(line[line.index(b"{") :]))
    genuine = [json.loads(line) for line in _LINES]
    assert [record for record in shown if record not in genuine] == []
