"""A mode that the probe changes is put back however it ends, and is spared beside a task."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import pytest

from sandproof_probe.system import changes, scratch
from sandproof_schema.support.mountinfo import MountTable


def by_the_mode(path, wanted):
    """access(2) as it answers an owner who is not root."""
    return os.stat(path).st_mode >> 6 & wanted == wanted


@pytest.fixture
def locked(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", by_the_mode)
    (tmp_path / "locked").mkdir(0o555)
    return tmp_path / "locked"


def end_halfway(folder, number, where):
    """Runs as a process of its own. With no signal, it ends as the deadline ends it."""
    os.access = by_the_mode
    halfway = threading.Event()

    def collect():
        with scratch.unlocked(folder), scratch.scratch_file(f"{folder}/trial"):
            halfway.set()
            os.kill(os.getpid(), number)
            time.sleep(60 if where == "stuck thread" else 0.1)

    for one in (signal.SIGINT, signal.SIGHUP):
        signal.signal(one, signal.SIG_DFL)
    with suppress(KeyboardInterrupt), scratch.leaving_no_change():
        if where == "main thread":
            collect()
        else:
            threading.Thread(target=collect, daemon=True).start()
            halfway.wait()
        if number:
            time.sleep(60)


@pytest.mark.parametrize(
    ("number", "where"),
    [
        *((number, "thread") for number in (0, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)),
        (signal.SIGTERM, "main thread"),
        (0, "stuck thread"),
    ],
)
def test_the_mode_is_put_back_at_the_deadline_and_at_a_signal(locked, number, where):
    subprocess.run([sys.executable, __file__, locked, f"{number:d}", where], check=True, timeout=20)
    assert locked.stat().st_mode & 0o7777 == 0o555
    assert where == "stuck thread" or not os.listdir(locked)


def test_an_unmapped_group_is_not_taken_for_ones_own(locked, monkeypatch):
    status = os.stat_result((0o42555, 0, 0, 0, os.geteuid(), 65534, 0, 0, 0, 0))
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", lambda _: status)
        patch.setattr(os, "getgroups", lambda: [65534])
        with pytest.raises(scratch.CannotRestoreMode), scratch.unlocked(str(locked)):
            pass


@pytest.mark.parametrize("is_confined", [False, True])
def test_beside_a_task_only_a_security_module_calls_for_the_trial(locked, monkeypatch, is_confined):
    tried = []
    monkeypatch.setattr(changes, "takes_a_write", lambda p, *_: tried.append(p) or not is_confined)
    one = changes.Changes(MountTable(""), [str(locked)], "trial", beside_a_task=True)
    assert (one.can_write(str(locked)), str(locked) in tried) == (not is_confined, is_confined)


def test_beside_a_task_what_forbids_reading_is_taken_to_hide_something(locked):
    locked.chmod(0)
    before = locked.stat().st_ctime_ns
    assert changes.Changes(MountTable(""), (), "trial", beside_a_task=True).can_unlock(str(locked))
    assert locked.stat().st_ctime_ns == before
    assert not changes.Changes(MountTable(""), (), "trial").can_unlock(str(locked))


if __name__ == "__main__":
    end_halfway(sys.argv[1], int(sys.argv[2]), sys.argv[3])
