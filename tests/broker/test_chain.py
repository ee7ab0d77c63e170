"""`sandproof verify` on logs that were left alone, rotated or tampered with."""

import gzip
from contextlib import closing

import pytest

from sandproof_broker.records.channel import Channel
from tests.broker import wire
from tests.broker.process import allowing, append
from tests.broker.wire import head

FORGED = b'{"host":"forged.example","decision":"allow"}'
TAMPERING = {
    "edited": (lambda a, b, c: [a, b.replace(b"deny", b"allow"), c], "line 2: it was edited"),
    "garbled": (lambda a, b, c: [a, b[1:], c], "record 3 follows record 1"),
    "first-removed": (lambda a, b, c: [b, c], "line 1: the records before it"),
    "middle-removed": (lambda a, b, c: [a, c], "record 3 follows record 1"),
    "last-removed": (lambda a, b, c: [a, b], "ends at record 2, and the broker wrote 3"),
    "all-removed": (lambda a, b, c: [], "there is no record"),
    "swapped": (lambda a, b, c: [a, c, b], "line 2: record 3 follows record 1"),
    "repeated": (lambda a, b, c: [a, b, b, c], "line 3: record 2 follows record 2"),
    "added": (lambda a, b, c: [a, FORGED + b"\n", b, c], "line 2: it was edited"),
    "added-after-cr": (lambda a, b, c: [a, b"{\r" + FORGED + b"\n", b, c], "line 2: it was edited"),
    "two-added": (lambda a, b, c: [a, FORGED * 2 + b"\n", b, c], "line 2: it was edited"),
}


@pytest.mark.parametrize(("change", "message"), TAMPERING.values(), ids=TAMPERING)
def test_tampering_is_found(log, verify, change, message):
    append(log, 3)
    assert verify()[0] == 0
    log.write_bytes(b"".join(change(*log.read_bytes().splitlines(keepends=True))))
    status, output = verify()
    assert status == 1
    assert message in output


def test_a_restart_does_not_heal_a_cut_end(log, verify):
    append(log, 3)
    log.write_bytes(log.read_bytes().splitlines(keepends=True)[0])
    append(log, 1)
    assert "record 4 follows record 1" in verify()[1]


@pytest.mark.parametrize(("cut", "kept"), [(1, 3), (2, 2), (60, 2), (150, 2)])
def test_a_restart_drops_half_a_line_and_keeps_a_whole_one(log, verify, capfd, cut, kept):
    append(log, 2)
    head_file = log.with_name(f"{log.name}.head")
    before = head_file.read_bytes()
    append(log, 1)
    head_file.write_bytes(before)
    log.write_bytes(log.read_bytes()[:-cut])
    assert f"records 1 to {kept} form" in verify()[1]
    append(log, 1)
    assert ("dropped half a line" in capfd.readouterr().err) == (kept == 2)
    assert len(wire.read_lines(log)) == kept + 1
    assert f"records 1 to {kept + 1} form" in verify()[1]


def test_only_a_noted_hash_shows_a_whole_rewrite(log, verify, tmp_path):
    append(log, 3)
    noted = wire.read_lines(log)[-1]["hash"]
    assert verify("--expect", noted.upper())[0] == 0
    for path in tmp_path.iterdir():
        path.unlink()
    for count in (0, 2):
        append(log, count)
        assert (verify()[0], verify("--expect", noted)[0]) == (0, 1)


@pytest.mark.parametrize(
    ("lost", "status", "message"),
    [
        (".2", 0, "records 3 to 6"),
        (".1", 1, "record 5 follows record 2"),
        ("", 1, "ends at record 4, and the broker wrote 6"),
        (".head", 1, "there is no head file"),
    ],
)
def test_a_lost_file_shows(log, verify, lost, status, message):
    for number in (2, 1):
        append(log, 2)
        log.rename(f"{log}.{number}")
    append(log, 2)
    log.with_name(log.name + lost).unlink()
    result, output = verify()
    assert result == status
    assert message in output


def test_a_head_that_cannot_be_read_is_explained(log, verify):
    log.touch()
    log.with_name(f"{log.name}.head").mkdir()
    assert verify() == (1, f"NOT VERIFIED: cannot read {log}.head: Is a directory\n")


def test_rotation_and_a_restart_lose_no_record(serve, log, verify):
    broker = serve(allowing())

    def cross():
        assert broker.ask(head("GET", "http://other.example/")).status == 403

    cross()
    oldest = log.rename(f"{log}.3")
    cross()  # Until there is a new file, this goes to the renamed one.
    log.touch()
    cross()
    log.rename(f"{log}.2")
    broker.reload()
    cross()
    broker.stop()
    log.rename(f"{log}.1")
    broker = serve(allowing())
    cross()
    oldest.with_name(f"{oldest.name}.gz").write_bytes(gzip.compress(oldest.read_bytes()))
    oldest.unlink()
    assert broker.requests("seq") == [(5,)]
    assert "records 1 to 5 form one unbroken chain" in verify()[1]
    assert "records 1 to 5 form one unbroken chain" in verify(pattern="alerts.jsonl*")[1]


@pytest.mark.parametrize(("between", "status"), [(0, 0), (1, 1)])
def test_copytruncate_verifies_unless_it_lost_a_record(log, verify, between, status):
    with closing(Channel(str(log))) as channel:
        channel.append({})
        log.with_name(f"{log.name}.1").write_bytes(log.read_bytes())
        for _ in range(between):
            channel.append({})
        log.write_bytes(b"")
        channel.append({})
    assert verify()[0] == status
