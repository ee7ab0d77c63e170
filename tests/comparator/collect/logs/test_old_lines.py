"""Lines from before a run are not parsed, and leaving them out changes nothing that is kept."""

import json
from datetime import timedelta, timezone

import pytest

from sandproof.collect.logs.excerpt import scan, scan_source
from sandproof.collect.logs.formats import LogReader
from sandproof.collect.logs.limits import Deadline
from sandproof.collect.logs.picking import Flows, Run
from sandproof.collect.logs.sieve import Sieve
from sandproof.collect.logs.sources import source_of
from sandproof_schema.documents.policy import FieldMap
from tests.comparator.collect.logs.test_flows import ADDRESS, CLIENT, aws, netfilter
from tests.comparator.collect.logs.test_formats import MOMENT
from tests.comparator.judge.editing import crossing

NONCE = "0123456789abcdef0123"
HOSTS = [f"sp-{NONCE}-c0.example.net", "a.example", f"sp-{NONCE}-c9.example.net"]
RUN = Run(NONCE, [crossing(host=host) for host in HOSTS], MOMENT, timedelta(seconds=9))
FLOW_RUN = RUN._replace(flows=Flows({ADDRESS}, {CLIENT}, timedelta(seconds=9)))
MAPPED = FieldMap(host="to.name", time="at")
OLD_LINES, FEW = 3000, 300


def native(time, host, **more):
    return json.dumps({"host": host, "client": CLIENT, "time": time.isoformat(), **more})


def tinyproxy(time, host):
    messages = [
        ("CONNECT", f"Connect (file descriptor 5): {CLIENT}"),
        ("CONNECT", f"Request (file descriptor 5): GET http://{host}/ HTTP/1.1"),
        ("INFO", f"No upstream proxy for {host}"),
    ]
    return "\n".join(f"{level:<10}{time:%b %d %X}.000 [7]: {text}" for level, text in messages)


PROXIES = {
    "native": native,
    "east": lambda time, host: native(time.astimezone(timezone(timedelta(hours=9))), host),
    "prefixed": lambda time, host: f"proxy-1 | {time:%FT%X}Z {native(time, host)}",
    "docker": lambda time, host: json.dumps({"log": native(time, host), "time": f"{time:%FT%X}Z"}),
    "noisy": lambda time, host: f"{time:%Y/%m/%d %X} kid1| busy\n{native(time, host)}",
    "mapped": lambda time, host: json.dumps(
        {"to": {"name": host}, "at": int(time.timestamp() * 1e3)}
    ),
    "squid": lambda time, host: (
        f"{time.timestamp():.3f} 3 {CLIENT} TCP_MISS/200 9 GET http://{host}/ - HIER_DIRECT/x -"
    ),
    "combined": lambda time, host: (
        f'{CLIENT} - - [{time:%d/%b/%Y:%X %z}] "GET {host} HTTP/1.1" 200 9 TCP_MISS:HIER_DIRECT'
    ),
    "tinyproxy": tinyproxy,
}
FILTERS = {
    "netfilter": lambda time, _: netfilter(f"{time:%b %e %X} router kernel: DENY "),
    "aws": lambda time, _: aws("blocked", time=f"{time:%FT%X.%f%z}"),
    "nginx": lambda time, host: f"{time.isoformat()} {CLIENT} {host} - 500",
}


def at(seconds):
    return MOMENT + timedelta(seconds=seconds)


def earlier(write, step=1.0, shift=0):
    """Another run's lines and those of the busy allowed host, up to the second before this run."""
    hosts = [host.replace(NONCE, "f" * 20) for host in HOSTS]
    return [write(at(shift - 1 - int(n * step)), hosts[n % 3]) for n in range(OLD_LINES)][::-1]


def own(write, hosts=HOSTS, shift=0):
    return [write(at(shift + 3), host) for host in hosts]


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Gives the excerpt, and counts in `read.parsed` the lines that were parsed for it."""
    parse = LogReader.read

    def counted(reader, line):
        read.parsed += 1
        return parse(reader, line)

    def read(lines, run=RUN, field_map=None, source="log", start="", end="\n"):
        read.parsed = 0
        text = start + "".join(f"{line}\n" for line in lines).replace("\n", end)
        (tmp_path / "log").write_bytes(text.encode())
        log = source_of(source, tmp_path, 30)
        return scan_source(log, Sieve(run, field_map), Deadline(30), iter).excerpt

    read.parsed = 0
    monkeypatch.setattr(LogReader, "read", counted)
    return read


@pytest.mark.parametrize("step", [0.01, 997], ids=["busy", "over a month"])
@pytest.mark.parametrize("name", [*PROXIES, *FILTERS])
def test_old_lines_are_not_parsed_and_never_pass_for_the_runs(read, name, step):
    write, run = (PROXIES[name], RUN) if name in PROXIES else (FILTERS[name], FLOW_RUN)
    field_map, old = MAPPED if name == "mapped" else None, earlier(write, step)
    for hosts in (HOSTS, HOSTS[::2]):
        alone = read(own(write, hosts), run, field_map)
        after_the_old = read([*old, *own(write, hosts)], run, field_map)
        assert len(alone.records) == len(hosts)
        assert (after_the_old.records, after_the_old.cut) == (alone.records, False)
        assert read.parsed < FEW


@pytest.mark.parametrize("name", ["native", "squid", "tinyproxy"])
@pytest.mark.parametrize(
    "way",
    [
        {"source": ["cat", "log"]},
        {"source": ["tac", "log"]},
        {"start": "\ufeff", "end": "\r\n\r\n"},
    ],
    ids=["command", "newest first", "BOM, CRLF and blank lines"],
)
def test_however_they_are_printed(read, name, way):
    write = PROXIES[name]
    seen = read([*earlier(write), *own(write)], **way)
    assert read.parsed < FEW
    assert (seen.records, seen.unreadable) == (read(own(write)).records, 0)


@pytest.mark.parametrize("shift", [-7200, -4, 25, 7200])
@pytest.mark.parametrize("name", ["native", "tinyproxy"])
def test_a_log_whose_clock_is_wrong_is_sifted_by_that_clock(read, name, shift):
    write = PROXIES[name]
    # The allowed request is written out of turn, far ahead of the lines that show the clock.
    lines = [
        write(at(shift + 11), HOSTS[1]),
        *earlier(write, shift=shift),
        *own(write, HOSTS[::2], shift),
    ]
    assert sorted(one.host for one in read(lines).records) == sorted(HOSTS)
    assert read.parsed < FEW


@pytest.mark.parametrize(
    "line",
    [
        native(at(4), "a.example"),
        native(at(4).astimezone(timezone(timedelta(hours=-5))), "a.example"),
        json.dumps({"host": "a.example", "time": f"{at(4):%m/%d/%Y %I:%M:%S %p}"}),
        PROXIES["squid"](at(4), "a.example"),
    ],
    ids=["alike", "another zone", "a 12-hour clock", "another format"],
)
def test_a_new_line_among_the_old_ones_is_found(read, line):
    old = earlier(native)
    seen = read([*old[:1000], line, *old[1000:], *own(native, HOSTS[::2])])
    assert sorted(one.host for one in seen.records) == sorted(HOSTS)


def test_another_time_in_the_line_is_not_taken_for_its_own(read):
    def write(time, host):
        session = {"time": at(-9000).isoformat()}
        return json.dumps({"session": session, "host": host, "time": time.isoformat()})

    assert len(read([*earlier(write)[-9:], *own(write)]).records) == len(HOSTS)


def test_lines_with_no_time_are_parsed_only_from_the_opening_line_on(read):
    timeless = [json.dumps({"host": host}) for host in HOSTS]
    seen = read([*[timeless[1], "starting"] * 100_000, *timeless])
    assert [one.host for one in seen.records] == HOSTS
    assert read.parsed < 20_000


@pytest.mark.parametrize(
    ("lines", "run"),
    [
        (earlier(native), RUN),
        (earlier(native, shift=90_000), RUN),
        (earlier(FILTERS["aws"]), FLOW_RUN),
        ([*earlier(FILTERS["netfilter"]), *own(FILTERS["netfilter"], shift=3600)], FLOW_RUN),
        (earlier(lambda time, _: f"{time:%F %X} busy"), RUN),
    ],
    ids=["all older", "all later", "known to come late", "in local time", "in no known format"],
)
def test_what_the_other_lines_show_of_the_log_is_still_known(read, lines, run):
    def shown(log):
        return log.cut, log.unplaced, log.usual_delay, bool(log.lines), bool(log.recognised)

    unsifted = scan([*map(str.encode, lines), b""], run, all_new=False).excerpt
    assert shown(read(lines, run)) == shown(unsifted)
