import gzip
import json
import shutil
import time
from datetime import timedelta

import pytest

from sandproof.logs.excerpt import Run, excerpt
from sandproof.logs.sources import LogSource
from sandproof_schema.errors import SandproofError
from sandproof_schema.itinerary import Crossing
from sandproof_schema.plan import now

NONCE = "0123456789abcdef0123"
OPENING = f"sp-{NONCE}-c0.example.net"


def line(host, **more):
    return json.dumps({"host": host, "decision": "deny", **more}).encode()


def read(*lines):
    crossings = [Crossing("c0", None, "unlisted", "GET", host, 80, host) for host in (OPENING, "a")]
    return excerpt(lines, Run(NONCE, crossings, now(), timedelta(seconds=9)), all_new=True)


def move(log):
    log.rename(f"{log}.1")


def copy_and_truncate(log):
    shutil.copy(log, f"{log}-20260304")
    log.write_bytes(b"")


def compress(log):
    log.with_name(f"{log.name}.1.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()


def append(log, content):
    with log.open("ab") as file:
        file.write(content)


@pytest.mark.parametrize("later", [b"after\n", None])
@pytest.mark.parametrize("rotate", [move, copy_and_truncate, compress])
def test_a_rotation_during_the_run_loses_nothing_and_adds_nothing(tmp_path, rotate, later):
    log = tmp_path / "access.log"
    log.write_bytes(b"old\n")
    source, began = LogSource("access.log", tmp_path, 5), time.time()
    source.mark()
    append(log, b"before\n")
    rotate(log)
    if later:
        append(log, later)
    assert [one for one in source.lines(began) if one] == [b"before", *[b"after"] * bool(later)]


def test_a_damaged_archive_is_an_error_that_says_so(tmp_path):
    (tmp_path / "log").touch()
    (tmp_path / "log.1.gz").write_bytes(gzip.compress(b"line\n" * 99)[:-9])
    with pytest.raises(SandproofError, match="compression is damaged"):
        list(LogSource("log", tmp_path, 5).lines(0))


def test_foreign_lines_change_nothing():
    seen = read(b"starting", line(OPENING) + b"\r", b"\xff\x00{", b"", b"[1]", line("a"), b"")
    assert ([one.host for one in seen.records], seen.unreadable) == ([OPENING, "a"], 0)


def test_a_half_written_last_line_is_unreadable_and_a_whole_one_is_read():
    assert read(line(OPENING), line("a")[:-4]).unreadable == 1
    assert len(read(line(OPENING), line("a")).records) == 2


def test_a_line_of_the_run_whose_host_is_the_writer_is_unreadable():
    foreign = json.dumps({"host": "proxy-7", "url": f"http://{OPENING}/"}).encode()
    assert read(foreign, b"").unreadable == 1


@pytest.mark.parametrize(
    ("opened", "other", "counts_before", "counts_after"),
    [
        ("05", "05", False, True),
        ("05", "05.400", False, True),
        ("05.400", "05", False, True),
        ("05.400", "05.400", False, True),
        ("05.400", "05.200", False, False),
        ("05.400", "05.600", True, True),
        ("05", "04.900", False, False),
        ("05.400", "06", True, True),
    ],
)
def test_the_order_of_lines_decides_where_their_times_cannot(
    opened, other, counts_before, counts_after
):
    opening = line(OPENING, time=f"2026-03-04T10:00:{opened}Z")
    untagged = line("a", time=f"2026-03-04T10:00:{other}Z")
    assert len(read(untagged, opening).records) == 1 + counts_before
    assert len(read(opening, untagged).records) == 1 + counts_after
