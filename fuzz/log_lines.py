"""A proxy's log holds text that the sandbox chose. No line may crash its reader."""

from datetime import datetime, timedelta, timezone

import dateutil.parser  # noqa: F401  The reader imports it too late to be instrumented.

from sandproof.logs.excerpt import Run, excerpt
from sandproof.logs.formats import LogReader
from sandproof.logs.records import record_from
from sandproof_schema.logs import LogExcerpt
from sandproof_schema.policy import FieldMap

_NONCE = "0123456789abcdef0123"
_RUN = Run(_NONCE, [], datetime(2026, 3, 2, tzinfo=timezone.utc), timedelta(seconds=60))
_FIELD_MAP = FieldMap(host="to.host", deny=["block*", 403], high=[5])
_TINYPROXY = b"CONNECT   Mar 02 09:15:04.100 [7]: "

SEEDS = [
    b'{"time":"2026-03-02T09:15:04Z","host":"a.example","port":443,"decision":"deny",'
    b'"client":"[::1]:5","severity":"high","tag":"sp-%s-s0"}\n' % _NONCE.encode(),
    b'{"host":"a","time":%s%s}\n' % (b"[" * 1000, b"]" * 1000),
    b'name | {"log":"{\\"Host\\":\\"a\\",\\"time\\":\\"2026-03-02 09:15:04 +0100 CET\\"}"}\n',
    b'{"to":{"host":"a"},"decision":403,"severity":5,"time":1772442904000,"capability":"c"}\n',
    b'{"msg":"CANONICAL-PROXY-DECISION","requested_host":"a:1","allow":true,"time":"2/3/26 9:15"}',
    b"1772442904.100 3 192.0.2.1 TCP_DENIED/403 10 CONNECT a.example:443 - HIER_NONE/- text/html\n",
    b'192.0.2.1 - me [02/Mar/2026:09:15:04 +0000] "GET http://a/ HTTP/1.1" 200 1 TCP_MISS:NONE\n',
    b'[2026-03-02T09:15:04.100Z] "GET / HTTP/1.1" 403 UAEX 0 0 1 - "-" "x" "id" "a:80" "-"\n',
    b"".join(
        b"%s%s\n" % (_TINYPROXY, message)
        for message in (
            b"Connect (file descriptor 5): 192.0.2.1",
            b"Request (file descriptor 5): CONNECT a.example:22 HTTP/1.1",
            b"Refused CONNECT method on port 22",
            b'Proxying refused on filtered domain "a.example"',
            b"No upstream proxy for a.example",
        )
    ),
]
WORDS = [
    *(b"null", b"[]", b"{}", b"1e308", b"-1", b"9" * 30, b"\\ud800", b"\\u0000", "\u0663".encode()),
    *(
        b"0001-01-01T00:00:00+23:59",
        b"9999-12-31T23:59:59-23:59",
        b" PM",
        b" UTC+3",
        b"inf",
        b"nan",
    ),
]


def check(data: bytes) -> None:
    lines = data.split(b"\n")
    for field_map in (None, _FIELD_MAP):
        reader = LogReader(field_map)
        found = [fields for line in lines for fields in reader.read(line) or ()]
        for fields in (*found, *reader.unfinished()):
            assert record_from(fields, _RUN.planned).host.isprintable()
    picked = excerpt(lines, _RUN, all_new=False)
    assert picked.recognised <= picked.lines
    # Evidence is stored, and judged again later.
    assert len(LogExcerpt.model_validate_json(picked.model_dump_json()).records) == len(
        picked.records
    )
