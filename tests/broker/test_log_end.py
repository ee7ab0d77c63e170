"""A log verifies only if its end is shown: by its head file, or by a hash noted elsewhere."""

from contextlib import closing
from pathlib import Path

import pytest

from sandproof_broker.records import chain, head, verification
from sandproof_broker.records.channel import Channel
from tests.broker import wire
from tests.broker.process import append

KEY = b"an invented chain key"


class Log:
    """Five records, with every head that the broker wrote on the way."""

    def __init__(self, path, key):
        self.path, self.head, self.key = path, Path(f"{path}{head.SUFFIX}"), key
        with closing(Channel(str(path), key=key)) as channel:
            self.heads = [self.head.read_bytes()]
            for _ in range(5):
                channel.append({"host": "a.example"})
                self.heads.append(self.head.read_bytes())
        self.hashes = {one["seq"]: one["hash"] for one in wire.read_lines(path)}

    def leave(self, records, head_file):
        """The head is the one after that many records, or these bytes, or gone."""
        self.path.write_bytes(b"".join(self.path.read_bytes().splitlines(True)[:records]))
        self.head.unlink()
        if head_file is not None:
            self.head.write_bytes(self.heads[head_file] if type(head_file) is int else head_file)


@pytest.fixture(params=[None, KEY], ids=["unkeyed", "keyed"])
def key(request):
    return request.param


@pytest.fixture
def written(log, key):
    return Log(log, key)


@pytest.fixture
def check(verify, tmp_path, key):
    (tmp_path / "key").write_bytes(KEY)
    keyed = ("--chain-key", str(tmp_path / "key")) if key else ()
    return lambda *flags, **options: verify(*keyed, *flags, **options)


# The records that are left, the head file, the record that --expect names, and the outcome.
ENDS = {
    "whole": (5, 5, None, 0, "records 1 to 5"),
    "whole-expect-earlier": (5, 5, 2, 0, "records 1 to 5"),
    "killed-before-the-head": (5, 4, None, 0, "records 1 to 5"),
    "killed-before-the-first-head": (1, 0, None, 0, "records 1 to 1"),
    "no-head": (5, None, None, 1, "there is no head file"),
    "no-head-expect-last": (5, None, 5, 0, "records 1 to 5"),
    "old-head-expect-last": (5, 1, 5, 0, "records 1 to 5"),
    "cut-no-head": (3, None, None, 1, "there is no head file"),
    "cut-no-head-expect-earlier": (3, None, 2, 1, "--expect names record 2"),
    "cut-no-head-expect-last": (3, None, 5, 1, "the expected hash is not in it"),
    "cut-expect-new-end": (3, 5, 3, 1, "the broker wrote 5"),
    "cut-old-head": (3, 1, None, 1, "the head file is an old one"),
    "cut-old-head-expect-earlier": (3, 1, 1, 1, "the head file is an old one"),
    "cut-empty-head": (3, b"", None, 1, "is damaged"),
    "cut-damaged-head": (3, b"\0" * 84, None, 1, "is damaged"),
    "emptied": (0, 5, None, 1, "there is no record"),
    "emptied-no-head": (0, None, None, 1, "there is no record"),
    "never-written": (0, 0, None, 0, "the log is empty"),
}


@pytest.mark.parametrize("case", ENDS.values(), ids=ENDS)
def test_an_end_must_be_shown(written, check, case):
    records, head_file, expected, status, message = case
    written.leave(records, head_file)
    result, output = check(*(("--expect", written.hashes[expected]) if expected else ()))
    assert (result, message in output) == (status, True), output
    # Pasted into --expect, a hash from the log itself would pass any cut.
    assert not (status and any(one in output for one in written.hashes.values()))


@pytest.mark.parametrize(
    ("records", "head_file", "status"),
    [(5, 5, 0), (5, 4, 0), (3, None, 1), (3, 1, 1), (3, b"", 1), (3, b"x", 1), (0, b"x", 1)],
)
def test_no_restart_vouches_for_an_end_that_was_not_shown(
    written, check, records, head_file, status
):
    written.leave(records, head_file)
    for count in (0, 0, 2, 1):
        append(written.path, count, written.key)
        result, output = check()
        assert result == status, output
    assert ("when a broker started here" in output) == bool(status)


def test_rotated_files_need_the_head_or_their_last_hash(written, check):
    written.path.rename(f"{written.path}.1")
    assert check(pattern="*.jsonl.*")[0] == 0
    assert check(pattern="*.1")[0] == 1
    assert check("--expect", written.hashes[4], pattern="*.1")[0] == 1
    assert check("--expect", written.hashes[5], pattern="*.1")[0] == 0
    append(written.path, 1, written.key)
    assert check(pattern="*.jsonl.*")[0] == 1


def test_a_head_that_is_one_behind_must_be_of_this_chain(written, check):
    written.path.unlink()
    append(written.path, 1, written.key)
    written.head.write_bytes(written.heads[5])
    assert check()[0] == 0
    written.head.write_bytes(head.written(chain.Link(5, "a" * 64), key=written.key))
    assert check()[0] == 1


def test_a_stream_needs_its_last_hash(log, check, key, capfd):
    append("-", 2, key)
    log.write_text(capfd.readouterr().out)
    assert check()[0] == 1
    assert [check("--expect", one["hash"])[0] for one in wire.read_lines(log)] == [1, 0]


def test_a_log_that_grows_while_it_is_read_verifies(written, check, monkeypatch):
    first_line = verification._first_line

    def after_more_records(path):
        append(path, 3, written.key)
        return first_line(path)

    monkeypatch.setattr(verification, "_first_line", after_more_records)
    assert "Verified: records 1 to 8" in check()[1]


@pytest.mark.parametrize("text", ["", "abc"])
def test_expecting_what_is_no_hash_is_misuse(verify, log, capfd, text):
    append(log, 1)
    with pytest.raises(SystemExit, match="2"):
        raise SystemExit(verify("--expect", text)[0])
    assert "64 hexadecimal digits" in capfd.readouterr().err
