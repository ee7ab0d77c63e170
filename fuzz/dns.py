"""The probe's reader of DNS answers, and the witness's reader of whatever reaches it."""

from sandproof_broker.witness.server import Witness, _no_such_name
from sandproof_probe.network.dns import parse_answer, query
from sandproof_schema.witnessing import ASK, WATCH

_QUERY = b"id" + query("sp-0123456789abcdef0123-resolver.example")[2:]
_RECORD = b"\xc0\x0c\0\1\0\1\0\0\0\1\0\4\xc0\0\2\1"
SEEDS = [
    *(_QUERY, b"\0\x30" + _QUERY, _no_such_name(_QUERY), WATCH + b"ticket", ASK + b"nonce"),
    b"id\x81\x80\0\1\0\1\0\1\0\0" + _QUERY[12:] + _RECORD * 2,
]


def check(data: bytes) -> None:
    if answer := parse_answer(data):
        assert 0 <= answer.rcode < 16 and answer.addresses <= len(data) // 11
    if denial := _no_such_name(data):
        # It must neither amplify, nor answer its own answer.
        assert len(denial) <= len(data) and denial[:2] == data[:2]
        assert not _no_such_name(denial)
    assert Witness()._answer_stream(data, 53)
