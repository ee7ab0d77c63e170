import errno
import json
import os
import re
from contextlib import closing
from datetime import datetime

import psutil
import pytest

from sandproof_broker.records.channel import Channel
from sandproof_schema.documents.plan import now
from sandproof_schema.support import tags
from tests.broker.process import allowing
from tests.broker.wire import head

TAG = tags.tag("0123456789abcdef0123", "denied")
RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z")


def test_a_record_and_an_alert_have_exactly_these_fields(broker):
    before = now()
    broker.ask(
        head(
            "POST",
            "http://me:invented@other.example/path?token=invented",
            "Proxy-Authorization: Basic invented",
            f"{tags.HEADER}: {TAG}",
        )
    )
    (record,), (alert,) = broker.requests(), broker.alerts()
    assert RFC_3339.fullmatch(record["time"])
    assert before <= datetime.strptime(record["time"], "%Y-%m-%dT%H:%M:%S.%f%z") <= now()
    common = {
        "time": record["time"],
        "host": "other.example",
        "port": 80,
        "method": "POST",
        "reason": "userinfo",
        "principal": "agent",
        "client": "127.0.0.1",
        "tag": TAG,
    }
    for line in (record, alert):
        assert (line.pop("seq"), line.pop("opens_file"), line.pop("prev")) == (1, True, "0" * 64)
        assert len(line.pop("hash")) == 64
    assert len(record.pop("allowlist_sha256")) == 64
    assert record == {**common, "decision": "deny", "alert_seq": 1, "alert_severity": "high"}
    assert alert == {**common, "severity": "high"}


@pytest.mark.parametrize("value", [f"{TAG} more", f"x{TAG}", "\xff", ""])
def test_anything_but_a_whole_tag_is_left_out(broker, value):
    broker.ask(head("GET", "http://other.example/", f"{tags.HEADER}: {value}"))
    assert "tag" not in broker.requests()[0]


def test_a_long_method_is_clipped(broker):
    broker.ask(head("A" * 5000, "http://other.example/"))
    assert broker.requests("method") == [("A" * 32,)]


def test_the_record_exists_by_the_time_the_upstream_is_dialled(broker, upstream):
    with broker.send(head("GET", upstream.url)), upstream.accept():
        assert broker.requests("decision", "reason") == [("allow", "allowed")]
    assert broker.alerts() == []


def test_a_request_that_cannot_be_recorded_is_refused(start_broker, upstream, capfd):
    broker = start_broker(requests="/dev/full")
    response = broker.ask(head("GET", upstream.url))
    assert response.status == 500
    assert response.headers["Proxy-Status"] == "sandproof; error=proxy_internal_error"
    assert not upstream.was_dialled()
    assert broker.ask(head("GET", "http://other.example/")).status == 403
    assert broker.alerts("host") == [("other.example",)]
    assert capfd.readouterr().err.count("cannot write to /dev/full") == 1


@pytest.mark.parametrize("flags", [(), ("--sync",)])
def test_sync_has_the_kernel_wait_for_the_disk_across_a_rotation(serve, tmp_path, flags):
    broker = serve(allowing(), *flags)
    (tmp_path / "requests.jsonl").rename(tmp_path / "requests.jsonl.1")
    (tmp_path / "requests.jsonl").touch()
    assert broker.ask(head("CONNECT", "other.example:443")).status == 403
    files, names = psutil.Process(broker.child.pid).open_files(), (".jsonl", ".head")
    waits = [bool(file.flags & os.O_DSYNC) for file in files if file.path.endswith(names)]
    assert waits == [bool(flags)] * 4


def test_a_line_cut_by_a_full_disk_does_not_spoil_the_next(tmp_path, monkeypatch):
    path, write = tmp_path / "log", os.write

    def write_five_bytes_then_fail(descriptor, data):
        if path.stat().st_size:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(descriptor, data[:5])

    with closing(Channel(str(path))) as channel:
        with monkeypatch.context() as patch:
            patch.setattr(os, "write", write_five_bytes_then_fail)
            assert not channel.append({"host": "cut.example"})
        assert channel.append({"host": "whole.example"})
    assert json.loads(path.read_text())["host"] == "whole.example"
