import errno
import os
from pathlib import Path

import pytest

from sandproof.files import write_atomically
from sandproof_schema.errors import SandproofError


def test_the_umask_sets_the_mode(tmp_path):
    previous = os.umask(0o027)
    try:
        write_atomically(tmp_path / "out", b"new")
    finally:
        os.umask(previous)
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o640


def test_a_link_stays_a_link(tmp_path):
    (tmp_path / "target").write_bytes(b"old")
    (tmp_path / "link").symlink_to("target")
    write_atomically(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_bytes() == b"new"


def test_a_full_disk_leaves_the_old_file_alone(tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (tmp_path / "out").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(SandproofError, match="out: No space left"):
        write_atomically(tmp_path / "out", b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(tmp_path / "pipe", b"new")
        assert reader.read() == b"new"


def test_stdout_redirected_to_a_file_is_appended_to(capfd):
    os.write(1, b"before ")
    write_atomically(Path("/dev/stdout"), b"new")
    assert capfd.readouterr().out == "before new"


@pytest.mark.parametrize("name", [".", "missing/out"])
def test_an_unwritable_target_is_named(tmp_path, name):
    with pytest.raises(SandproofError, match=f"cannot write {tmp_path}"):
        write_atomically(tmp_path / name, b"new")
