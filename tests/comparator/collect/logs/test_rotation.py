import bz2
import gzip
import lzma
import shutil
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from sandproof.collect.logs.sources import source_of
from sandproof_schema.support.errors import SandproofError

PACKERS = {".gz": gzip.compress, ".xz": lzma.compress, ".bz2": bz2.compress}
NAMES = [
    *("access.log.1", "access.log-20260304", "access-2026-03-04.log", "access.1.log"),
    *("old/access.log.1", "access.log.old", "access-2026-03-04T10-00-05.000.log"),
]


def append(log, content):
    with log.open("ab") as file:
        file.write(content)


def move(log, target):
    log.rename(target)


def copy_and_truncate(log, target):
    shutil.copy(log, target)
    log.write_bytes(b"")


def pack(log, target):
    target.write_bytes(PACKERS[target.suffix](log.read_bytes()))
    log.unlink()


def read(source, since=None):
    with ExitStack() as files:
        stream = source.open(time.time() if since is None else since, files)
        return b"\n".join(stream.blocks).split(), stream.was_cut()


def was_truncated(source, meanwhile=lambda: None):
    with ExitStack() as files:
        stream = source.open(time.time(), files)
        list(stream.blocks)
        meanwhile()
        return stream.was_truncated()


@pytest.fixture(params=[b"old\n", b"", None], ids=["used", "empty", "absent"])
def marked(request, tmp_path):
    """A log to which one line has been added since the mark, and its source."""
    log = tmp_path / "logs" / "access.log"
    (log.parent / "old").mkdir(parents=True)
    if request.param is not None:
        log.write_bytes(request.param)
    source = source_of("logs/access.log", tmp_path, 5)
    source.mark()
    append(log, b"before\n")
    while not (source._known_by and source._known_by.tail):
        time.sleep(0.001)
    return log, source


def test_a_log_that_only_grew_is_whole(marked):
    log, source = marked
    (log.parent / "access-denied.log").write_bytes(b"another log\n")
    assert read(source) == ([b"before"], False)


@pytest.mark.parametrize("later", [[b"after"], []])
@pytest.mark.parametrize(
    ("rotate", "name"),
    [
        *((move, name) for name in NAMES),
        (copy_and_truncate, NAMES[0]),
        *((pack, f"old/access.log.1{suffix}") for suffix in PACKERS),
    ],
)
def test_a_rotation_is_followed_and_noticed(marked, rotate, name, later):
    log, source = marked
    rotate(log, log.parent / name)
    for line in later:
        append(log, line + b"\n")
    assert read(source) == ([b"before", *later], True)


@pytest.mark.parametrize("rotate", [move, copy_and_truncate])
def test_a_rotation_that_cannot_be_followed_is_noticed(marked, tmp_path, rotate):
    log, source = marked
    rotate(log, tmp_path / "elsewhere")
    assert read(source) == ([], True)


@pytest.mark.parametrize("lose", [Path.unlink, lambda log: log.write_bytes(b"")])
def test_new_lines_do_not_hide_that_older_ones_were_lost(marked, lose):
    log, source = marked
    lose(log)
    append(log, b"after\n")
    assert read(source) == ([b"after"], True)


@pytest.mark.parametrize("rotate", [move, pack, copy_and_truncate])
def test_only_a_copy_and_a_truncation_can_lose_lines_from_the_middle(marked, rotate):
    log, source = marked
    assert not was_truncated(source)
    rotate(log, log.with_name("access.log.1.gz" if rotate is pack else "access.log.1"))
    append(log, b"after\n")
    assert was_truncated(source) is (rotate is copy_and_truncate)


def test_a_truncation_while_it_is_read_is_noticed(marked):
    log, source = marked
    assert was_truncated(source, meanwhile=lambda: log.write_bytes(b""))


def test_a_file_that_is_being_copied_or_packed_is_read_once(marked):
    log, source = marked
    log.with_name("access.log.2.gz").write_bytes(gzip.compress(log.read_bytes())[:-9])
    log.with_name("access.log.3").write_bytes(log.read_bytes()[:-2])
    log.rename(log.with_name("access.log.2"))
    assert read(source)[0] == [b"before"]


def test_the_hole_that_a_writer_leaves_after_a_truncation_is_no_text(marked):
    log, source = marked
    copy_and_truncate(log, log.with_name("access.log.1"))
    append(log, bytes(300_000) + b"after\n")
    assert read(source)[0] == [b"before", b"after"]


def test_a_damaged_archive_is_an_error_that_says_so(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(b"line\n" * 99)[:-9])
    with pytest.raises(SandproofError, match="compression is damaged"):
        read(source_of("log.gz", tmp_path, 5), 0)


@pytest.mark.parametrize(("later", "is_cut"), [(b"a\nb\nc\n", False), (b"a\nd\n", True)])
def test_a_command_that_no_longer_prints_its_old_lines_may_have_lost_new_ones(
    tmp_path, later, is_cut
):
    (tmp_path / "log").write_bytes(b"a\nb\n")
    source = source_of(["cat", "log"], tmp_path, 5)
    source.mark()
    assert read(source) == ([b"a", b"b"], False)
    (tmp_path / "log").write_bytes(later)
    assert read(source)[1] is is_cut


def test_a_reading_does_not_wait_for_a_slow_mark(tmp_path):
    # The first to run cannot end before the second has.
    script = "if mkdir first; then until test -e read; do sleep 0.01; done; fi 2>&-; echo a; >read"
    source = source_of(["sh", "-c", script], tmp_path, 30)
    source.mark()
    while not (tmp_path / "first").exists():
        time.sleep(0.001)
    assert read(source) == ([b"a"], False)
