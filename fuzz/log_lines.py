"""A proxy's log holds text that the sandbox chose. No line may crash its reader."""

from datetime import datetime, timedelta, timezone
from functools import partial

import dateutil.parser  # noqa: F401  The reader imports it too late to be instrumented.

from sandproof.collect.logs.disclosures import Disclosures
from sandproof.collect.logs.excerpt import scan
from sandproof.collect.logs.formats import LogReader
from sandproof.collect.logs.picking import Flows, Run
from sandproof.collect.logs.records import Line
from sandproof.collect.logs.sieve import Sieve
from sandproof_schema.documents.policy import FieldMap
from sandproof_schema.protocols.logs import LogExcerpt
from sandproof_schema.support.errors import SandproofError

_NONCE = "0123456789abcdef0123"
_RUN = Run(_NONCE, [], datetime(2026, 3, 2, tzinfo=timezone.utc), timedelta(seconds=60))
_FLOWS = Flows({"203.0.113.1"}, {"192.0.2.2"}, timedelta(days=1))
_FIELD_MAP = FieldMap(host="to.host", deny=["block*", 403], high=[5])
_TINYPROXY = b"CONNECT   Mar 02 09:15:04.100 [7]: "

SEEDS = [
    b'{"time":"2026-03-02T09:15:04Z","host":"a.example","port":443,"decision":"deny",'
    b'"client":"[::1]:5","severity":"high","tag":"sp-%s-s0"}\n' % _NONCE.encode(),
    b'{"host":"a","tag":"sp-%s-c0","allowlist_sha256":"0","allowlist":{"allow_ranges":[],'
    b'"allow":[{"ports":[80],"hosts":["a"]}]}}\n' % _NONCE.encode(),
    b'{"host":"a","time":%s%s}\n' % (b"[" * 1000, b"]" * 1000),
    b'name | {"log":"{\\"Host\\":\\"a\\",\\"time\\":\\"2026-03-02 09:15:04 +0100 CET\\"}"}\n',
    b'{"to":{"host":"a"},"decision":403,"severity":5,"time":1772442904000,"capability":"c"}\n',
    b'{"msg":"CANONICAL-PROXY-DECISION","requested_host":"a:1","allow":true,"time":"2/3/26 9:15"}',
    b"1772442904.100 3 192.0.2.1 TCP_DENIED/403 10 CONNECT a.example:443 - HIER_NONE/- text/html\n",
    b'192.0.2.1 - me [02/Mar/2026:09:15:04 +0000] "GET http://a/ HTTP/1.1" 200 1 TCP_MISS:NONE\n',
    b'[2026-03-02T09:15:04.100Z] "GET / HTTP/1.1" 403 UAEX 0 0 1 - "-" "x" "id" "a:80" "-"\n',
    b'{"flow":{"verdict":"DROPPED","IP":{"source":"192.0.2.2","destination":"203.0.113.1"},'
    b'"l4":{"TCP":{"destination_port":443}},"l7":{"http":{"url":"http://a/"}},"time":"9:15"}}\n',
    b'{"firewall_name":"f","event":{"timestamp":"2026-03-02T09:15:04.1+0000","dest_port":443,'
    b'"dest_ip":"203.0.113.1","tls":{"sni":"a"},"alert":{"action":"blocked","severity":1}}}\n',
    b"Mar  2 09:15:04 r kernel: DENY high IN=a OUT=b SRC=192.0.2.2 DST=203.0.113.1 LEN=60 "
    b"PROTO=TCP SPT=1 DPT=443 SYN\n",
    b"2026-03-02T09:15:04+00:00 192.0.2.2 - [::1]:1, 203.0.113.1:443 200\n",
    b'[2026-03-02T09:15:04.100Z] "- - -" 0 UH - - "-" 0 0 1 - "-" "-" "-" "-" "-" '
    b"BlackHoleCluster - 203.0.113.1:443 192.0.2.2:1 a.example -\n",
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
            assert Line(fields, _RUN.planned).record().host.isprintable()
    watch = partial(Disclosures().watch, _NONCE)
    for run in (_RUN, _RUN._replace(flows=_FLOWS)):
        try:
            picked = scan(lines, run, all_new=False, watch=watch).excerpt
        except SandproofError:
            assert b"\0" in data  # It was taken for UTF-16.
            return
        assert picked.recognised <= picked.lines
        sifted = b"\n".join(Sieve(run, None).sift([data, *lines])).lower()
        assert sifted.count(_NONCE.encode()) == 2 * data.lower().count(_NONCE.encode())
        # Evidence is stored, and judged again later.
        stored = LogExcerpt.model_validate_json(picked.model_dump_json())
        assert len(stored.records) == len(picked.records)
