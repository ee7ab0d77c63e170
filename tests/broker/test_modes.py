"""Who can read what a broker creates."""

import os
import stat

import pytest

from tests.broker import wire
from tests.broker.process import allowing, append


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(("umask", "mode"), [(0, 0o640), (0o077, 0o600)])
def test_logs_are_for_the_group_at_most_and_spools_for_the_broker(
    serve, upstream, tmp_path, log, umask, mode
):
    before = os.umask(umask)
    try:
        broker = serve(allowing(), f"--webhook=http://{upstream.address}/")
    finally:
        os.umask(before)
    log.rename(f"{log}.1")
    broker.reload()
    assert broker.ask(wire.head("CONNECT", "other.example:443")).status == 403
    assert [mode_of(path) for path in tmp_path.glob("[ar]*.jsonl*")] == [mode] * 5
    outbox = tmp_path / ".alerts.jsonl.webhook"
    assert [mode_of(path) for path in (outbox, *outbox.iterdir())] == [0o700, 0o600]


def test_a_log_that_the_operator_made_keeps_its_mode(log):
    log.touch()
    log.chmod(0o664)
    append(log, 1)
    assert mode_of(log) == 0o664
