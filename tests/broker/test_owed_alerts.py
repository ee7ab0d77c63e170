"""Every denial gets its alert, wherever a kill lands and whichever disk is full."""

import errno
import gzip
import json
import os
import shutil
from contextlib import ExitStack, closing, contextmanager

import pytest

from sandproof_broker.records import alarm, files, forwarding
from sandproof_broker.records.channel import Channel
from sandproof_broker.records.head import Debt
from sandproof_broker.records.journal import Entry, Journal
from sandproof_broker.records.receivers import Unreachable
from sandproof_broker.records.spool import Spool
from sandproof_broker.records.verification import BrokenChain, verify
from sandproof_broker.refusals import Cause, Refusal
from tests.broker import wire
from tests.broker.process import allowing, eventually
from tests.broker.wire import head

KEY = b"an invented chain key"
CHAIN = ("seq", "opens_file", "prev", "hash", "mac")


@pytest.fixture(autouse=True)
def no_last_chance(monkeypatch):
    monkeypatch.setattr(forwarding, "_LAST_CHANCE_SECONDS", 0)


def down(_alert):
    raise Unreachable("down")


@contextmanager
def running(folder, alerts_folder=None, deliver=None, key=None):
    alerts_folder = alerts_folder or folder
    with ExitStack() as stack:
        paths = folder / "requests", alerts_folder / "alerts"
        parts = [stack.enter_context(closing(Channel(str(one), key=key))) for one in paths]
        forwarders = [forwarding.Forwarder("it", deliver, alerts_folder / "out")] if deliver else []
        for forwarder in forwarders:
            stack.callback(forwarder.close)
        journal = Journal(*parts, forwarders)
        journal.alarm.recover()
        yield journal


def entry(host, principal="agent"):
    return Entry({"host": host}, "client", principal, aims_at_metadata=host == "metadata")


def deny(journal, *hosts, principal="agent"):
    return [journal.refused(entry(host, principal), Cause.HOST_NOT_ALLOWED) for host in hosts]


def is_serving(journal):
    try:
        journal.allowed(entry("allowed"))
    except Refusal:
        return False
    return True


def lines(folder, name):
    """Of the log and its rotated file. That may end in half a line."""
    paths = [path for path in (folder / f"{name}.1", folder / name) if path.exists()]
    texts = [text for path in paths for text in path.read_bytes().splitlines()]
    return [json.loads(text) for text in texts if text.endswith(b'"}')]


def hosts(records):
    return [one.get("host") for one in records if one.get("decision") != "allow"]


def verified(folder, name, key=None):
    return verify(sorted(folder.glob(f"{name}*")), key=key)


@contextmanager
def states_of(folder, monkeypatch):
    """Copies of the folder as a kill would leave it: in the middle of each write, and after it."""
    states, write, pwrite, spool_write = [], os.write, os.pwrite, Spool._write

    def copied(result=None):
        states.append(shutil.copytree(folder, folder.with_name(f"state{len(states)}")))
        return result

    def in_halves(descriptor, data):
        return copied(write(descriptor, data[:200])) if descriptor != 2 else len(data)

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", in_halves)
        patch.setattr(os, "pwrite", lambda *arguments: copied(pwrite(*arguments)))
        patch.setattr(Spool, "_write", lambda *arguments: copied(spool_write(*arguments)))
        yield states


@pytest.mark.parametrize("key", [None, KEY])
@pytest.mark.parametrize("rotated", [False, True])
def test_a_kill_at_any_write_loses_nothing(tmp_path, monkeypatch, capfd, key, rotated):
    (folder := tmp_path / "live").mkdir()
    with (
        running(folder, deliver=down, key=key) as journal,
        states_of(folder, monkeypatch) as states,
    ):
        deny(journal, "first")
        assert is_serving(journal)
        deny(journal, "metadata")
    repaired = 0
    for state in states:
        before = len(lines(state, "alerts"))
        for name in ("requests", "alerts") if rotated else ():
            (state / name).rename(state / f"{name}.1")
        sent = []
        with running(state, deliver=sent.append, key=key) as journal:
            recovered = len(lines(state, "alerts")) - before
            deny(journal, "last")
            alerts = [
                {name: value for name, value in alert.items() if name not in CHAIN}
                for alert in lines(state, "alerts")
            ]
            assert eventually(lambda: all(a in map(json.loads, sent) for a in alerts))  # noqa: B023
        assert f"alerts to recover: {recovered}\n" in capfd.readouterr().err
        denials = [one for one in lines(state, "requests") if one["decision"] == "deny"]
        assert [(one["time"], one["host"], one["alert_severity"]) for one in denials] == [
            (one["time"], one["host"], one["severity"]) for one in alerts
        ]
        for name in ("requests", "alerts"):
            assert verified(state, name, key).last.seq == len(lines(state, name))
        repaired += recovered
    assert 0 < repaired < len(states)


def test_a_restart_after_a_clean_stop_says_and_adds_nothing(tmp_path, capfd):
    for _ in range(2):
        with running(tmp_path) as journal:
            deny(journal, "one")
    assert capfd.readouterr().err == ""
    assert len(lines(tmp_path, "alerts")) == 2


def test_a_new_alert_log_owes_nothing_to_old_records(tmp_path):
    (folder := tmp_path / "live").mkdir()
    with running(folder) as journal:
        deny(journal, "a", "b")
    for path in folder.glob("alerts*"):
        path.unlink()
    with running(folder):
        killed = shutil.copytree(folder, tmp_path / "killed")
    for state in (folder, killed):
        with running(state):
            assert lines(state, "alerts") == []


@pytest.mark.parametrize("restart", [False, True])
def test_a_full_alert_disk_stops_the_traffic_and_loses_none(
    tmp_path, small_disk, monkeypatch, restart
):
    monkeypatch.setattr(alarm, "MOST_HELD", 50)
    disk, names, sent = small_disk(), [f"host{number}" for number in range(300)], []
    with ExitStack() as stack:
        journal = stack.enter_context(running(tmp_path, disk.path, sent.append))
        disk.fill()
        assert is_serving(journal)
        assert set(deny(journal, *names[:200])) == {Cause.HOST_NOT_ALLOWED}
        log = tmp_path / "requests"
        (tmp_path / "requests.1.gz").write_bytes(gzip.compress(log.read_bytes()))
        log.unlink()
        deny(journal, *names[200:])
        assert eventually(lambda: len(sent) == 300)  # from memory
        assert len(journal.alarm._numbered) == 100
        if restart:
            stack.close()
            journal = stack.enter_context(running(tmp_path, disk.path, sent.append))
        assert not is_serving(journal)
        with pytest.raises(BrokenChain, match="could not write 300 of its alerts"):
            verified(disk.path, "alerts")
        disk.free()
        assert is_serving(journal)
        deny(journal, "last")
        assert eventually(lambda: b'"last"' in sent[-1])
    assert hosts(lines(disk.path, "alerts")) == [*names, "last"]
    assert verified(disk.path, "alerts").lost == 0
    assert restart or len(sent) <= 302


@pytest.mark.parametrize(("forged", "lost"), [(False, 0), (True, 1)])
def test_an_alert_is_not_made_from_a_record_that_lacks_the_key(tmp_path, small_disk, forged, lost):
    disk, log = small_disk(), tmp_path / "requests"
    with running(tmp_path, disk.path, key=KEY) as journal:
        disk.fill()
        deny(journal, "a", "b")
    mac = lines(tmp_path, "requests")[0]["mac"].encode()
    log.write_bytes(log.read_bytes().replace(mac, b"0" * 64 if forged else mac))
    disk.free()
    with running(tmp_path, disk.path, key=KEY):
        assert hosts(lines(disk.path, "alerts")) == [None if forged else "a", "b"]
    assert verified(disk.path, "alerts", KEY).lost == lost


def test_a_passing_failure_to_read_the_records_is_no_loss(tmp_path, small_disk, monkeypatch):
    def exhausted(_path):
        raise OSError(errno.EMFILE, "Too many open files")

    disk = small_disk()
    with running(tmp_path, disk.path) as journal:
        deny(journal, "a")
        disk.fill()
        deny(journal, *["b"] * 30)
    disk.free()
    with monkeypatch.context() as patch:
        patch.setattr(files, "texts", exhausted)
        with running(tmp_path, disk.path) as journal:
            assert not is_serving(journal)
            patch.undo()
            assert is_serving(journal)
    assert hosts(lines(disk.path, "alerts")) == ["a", *["b"] * 30]


def test_with_both_logs_full_nothing_counts_as_decided(small_disk, monkeypatch):
    monkeypatch.setattr(alarm, "MOST_HELD", 50)
    disk = small_disk()
    with running(disk.path) as journal:
        disk.fill()
        assert set(deny(journal, *["flood"] * 130)) == {Cause.UNRECORDED}
        deny(journal, "quiet", principal="other")
        deny(journal, "metadata")
        disk.free()
        assert is_serving(journal)
    assert hosts(lines(disk.path, "alerts")) == [*["flood"] * 100, "quiet", "metadata", None]
    assert verified(disk.path, "alerts").lost == 30


@pytest.mark.parametrize(("owed", "counts"), [(3, [1, 1, 1]), (20_000, [1, 19_999])])
def test_a_vast_debt_that_no_record_backs_is_counted_and_not_spelled_out(tmp_path, owed, counts):
    with closing(Channel(str(tmp_path / "alerts"))) as alerts:
        alerts.owe(Debt(due=owed))
    with running(tmp_path) as journal:
        deny(journal, "next")
    written = [json.loads(line) for line in (tmp_path / "alerts").read_bytes().splitlines()]
    assert [one.get("lost") or one["host"] for one in written] == [*counts, "next"]


def test_a_stop_with_both_logs_full_leaves_the_count(small_disk, verify):
    disk = small_disk()
    with running(disk.path) as journal:
        disk.fill()
        deny(journal, "a", "b", "c")
    status, output = verify(pattern="disk/alerts*")
    assert status == 1
    assert "could not write 3 of its alerts" in output
    disk.free()
    with running(disk.path):
        (alert,) = lines(disk.path, "alerts")
    assert (alert["reason"], alert["severity"], alert["lost"]) == ("alerts_lost", "critical", 3)
    assert "could not keep, as the log itself says: 3" in verify(pattern="disk/alerts*")[1]


def test_the_secrets_broker_grants_nothing_while_it_owes_an_alert(serve, small_disk):
    disk, policy = small_disk(), {"principals": [{"name": "agent", "capabilities": ["canary"]}]}
    broker = serve(policy, "--alerts", "disk/alerts", command="secrets")
    disk.fill()

    def status(name):
        return broker.ask(head("POST", f"/capabilities/{name}", host="localhost")).status

    assert [status("canary"), status("other"), status("canary")] == [200, 403, 500]
    disk.free()
    broker.notice("caught up with the alerts")  # with no request to prompt it
    assert [one["capability"] for one in wire.read_lines(disk.path / "alerts")] == ["other"]
    assert status("canary") == 200


def test_a_restart_says_what_it_recovered(serve, tmp_path):
    broker, head_file = serve(allowing()), tmp_path / "alerts.jsonl.head"
    before = head_file.read_bytes()
    assert broker.ask(head("CONNECT", "metadata.google.internal:80")).status == 403
    broker.close()
    alert = (tmp_path / "alerts.jsonl").read_bytes()
    (tmp_path / "alerts.jsonl").write_bytes(alert[:40])
    head_file.write_bytes(before)
    assert [line.partition(": ")[2] for line in serve(allowing()).passed_over] == [
        "dropped half a line from the end of alerts.jsonl: 40 bytes\n",
        "resuming after an unclean stop, at record 1 and alert 0; alerts to recover: 1\n",
        "caught up with the alerts, at number 1\n",
    ]
    assert (tmp_path / "alerts.jsonl").read_bytes() == alert
