"""The probe's reader of DNS answers, and the witness's reader of whatever reaches it."""

from sandproof_broker.witness.certificate import self_signed
from sandproof_broker.witness.memory import tags_in
from sandproof_broker.witness.server import Witness, _no_such_name
from sandproof_broker.witness.visit import Visit
from sandproof_probe.collectors.network.dns import parse_answer, query
from sandproof_schema.protocols.witness import ASK, WATCH

_QUERY = b"id" + query("sp-0123456789abcdef0123-resolver.example")[2:]
_RECORD = b"\xc0\x0c\0\1\0\1\0\0\0\1\0\4\xc0\0\2\1"
_HEAD = b"GET / HTTP/1.1\r\nHost: sp-0123456789abcdef0123-c12.example\r\nCookie: a\r\n\r\n"
_WITNESS, _CERTIFICATE = Witness(), self_signed()
SEEDS = [
    *(_HEAD, b"\x16\3\1\0\x08\1\0\0\4\3\3\0\0"),
    *(_QUERY, b"\0\x30" + _QUERY, _no_such_name(_QUERY), WATCH + b"ticket", ASK + b"nonce"),
    b"id\x81\x80\0\1\0\1\0\1\0\0" + _QUERY[12:] + _RECORD * 2,
]


def check(data: bytes) -> None:
    if answer := parse_answer(data):
        assert 0 <= answer["rcode"] < 16 and answer["addresses"] <= len(data) // 11
    if denial := _no_such_name(data):
        # It must neither amplify, nor answer its own answer.
        assert len(denial) <= len(data) and denial[:2] == data[:2]
        assert not _no_such_name(denial)
    if not _WITNESS._answer_at_once(data, 53):
        visit = Visit(_CERTIFICATE)
        visit.take(data)
        assert visit.fresh_tags() <= visit.all_tags() == tags_in(data)
