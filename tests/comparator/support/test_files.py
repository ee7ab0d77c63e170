import errno
import os
import stat
import struct
import sys
import tempfile
from pathlib import Path

import pytest

from sandproof.support.files import ORDINARY, write_atomically
from sandproof_schema.support.errors import SandproofError, UsageError


def test_the_umask_sets_the_mode(tmp_path):
    previous = os.umask(0o027)
    try:
        write_atomically(tmp_path / "out", b"new", mode=ORDINARY)
    finally:
        os.umask(previous)
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("old", "asked", "new"),
    [
        (0o600, 0o666, 0o600),
        (0o640, 0o666, 0o640),
        (0o400, 0o666, 0o400),
        (0o666, 0o666, 0o664),
        (0o640, 0o600, 0o640),
        (0o600, 0o777, 0o700),
        (0o4755, 0o777, 0o755),
    ],
    ids=oct,
)
def test_a_replaced_file_is_never_wider(tmp_path, monkeypatch, old, asked, new):
    target, while_written = tmp_path / "target", []
    target.touch()
    target.chmod(old)
    monkeypatch.setattr(os, "fsync", lambda file: while_written.append(os.stat(file).st_mode))
    write_atomically(target, b"new", mode=asked)
    assert while_written == [target.stat().st_mode] == [stat.S_IFREG | new]


@pytest.mark.parametrize(("old", "new"), [(0o640, 0o600), (0o664, 0o644)], ids=oct)
def test_a_group_that_cannot_be_kept_passes_nothing_on(tmp_path, monkeypatch, old, new):
    def refuse(*_):
        raise PermissionError

    (tmp_path / "out").touch()
    (tmp_path / "out").chmod(old)
    monkeypatch.setattr(os, "fchown", refuse)
    write_atomically(tmp_path / "out", b"new")
    assert (tmp_path / "out").stat().st_mode & 0o777 == new


@pytest.mark.parametrize(("holder", "kind"), [("out", "access"), (".", "default")])
def test_the_access_list_stays_as_it_was(tmp_path, holder, kind):
    def lists():
        return {name: os.getxattr(out, name) for name in os.listxattr(out)}

    # The owner, one named user, the group, the mask and the others.
    entries = [(1, 6, 0), (2, 4, os.getuid()), (4, 0, 0), (16, 4, 0), (32, 0, 0)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    (out := tmp_path / "out").touch(0o640)
    os.setxattr(tmp_path / holder, f"system.posix_acl_{kind}", acl)
    before = lists()
    write_atomically(out, b"new")
    assert lists() == before


@pytest.mark.parametrize("name", ["/dev/fd/{}", "/proc/self/fd/{}"])
def test_a_redirected_descriptor_is_appended_to(tmp_path, name):
    (tmp_path / "log").write_bytes(b"before ")
    with open(tmp_path / "log", "ab") as log:
        write_atomically(tmp_path / name.format(log.fileno()), b"new")
    assert (tmp_path / "log").read_bytes() == b"before new"


@pytest.mark.parametrize("name", ["file", "folder/target", "folder/new", "dangling", "stdout"])
def test_nothing_is_written_through_a_link(tmp_path, name):
    (real := tmp_path / "real").mkdir()
    (real / "target").write_bytes(b"old")
    links = {"file": "real/target", "folder": "real", "dangling": "real/a", "stdout": "/dev/stdout"}
    for link, target in links.items():
        (tmp_path / link).symlink_to(target)
    with pytest.raises(UsageError, match="is a link"):
        write_atomically(tmp_path / name, b"new")
    assert {file.name: file.read_bytes() for file in real.iterdir()} == {"target": b"old"}


def test_the_systems_links_and_those_that_lead_here_are_followed(tmp_path, monkeypatch):
    (tmp_path / "real").mkdir()
    (here := tmp_path / "here").symlink_to("real")
    monkeypatch.setenv("PWD", str(here))
    write_atomically(here / "a", b"new")
    with tempfile.TemporaryDirectory(dir="/run") as folder:
        assert os.path.islink("/var/run")
        write_atomically(Path(f"/var{folder}/b"), b"new")
        assert Path(folder, "b").read_bytes() == (tmp_path / "real/a").read_bytes() == b"new"


def test_a_folder_that_a_task_swaps_for_a_link_meanwhile(tmp_path, monkeypatch):
    def swap(_descriptor):
        (tmp_path / "out").rename(tmp_path / "moved")
        (tmp_path / "out").symlink_to("host")
        for temporary in (tmp_path / "moved").iterdir():
            (tmp_path / "host" / temporary.name).write_bytes(b"planted")

    for name in ("out", "host"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(os, "fsync", swap)
    write_atomically(tmp_path / "out/page", b"new")
    assert [path.parent.name for path in tmp_path.glob("*/page")] == ["moved"]


@pytest.mark.parametrize(("name", "target"), [("out", "host"), ("out/page", "host/page")])
def test_a_link_made_just_after_the_check_is_not_followed(tmp_path, monkeypatch, name, target):
    looks = []

    def islink(path):
        answer = Path(path).is_symlink()
        if Path(path) == tmp_path / name:
            looks.append(path)
            if len(looks) == swap_at:
                (tmp_path / name).rename(tmp_path / "moved")
                (tmp_path / name).symlink_to(tmp_path / target)
        return answer

    for folder in ("out", "host"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "page").write_bytes(b"old")
    monkeypatch.setattr(os.path, "islink", islink)
    swap_at = None
    write_atomically(tmp_path / "out/page", b"new")
    swap_at = 2 * len(looks)  # The second write's last look.
    with pytest.raises(SandproofError, match="cannot write"):
        write_atomically(tmp_path / "out/page", b"new")
    assert (tmp_path / "host/page").read_bytes() == b"old"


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
    sys.stdout.flush()
    assert capfd.readouterr().out == "before new"


@pytest.mark.parametrize("name", [".", "missing/out", "loop"])
def test_an_unwritable_target_is_named(tmp_path, name):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(SandproofError, match=f"cannot write {tmp_path}"):
        write_atomically(tmp_path / name, b"new")
