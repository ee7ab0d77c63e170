"""A way in that fails after the probe has answered is a gap, and takes no finding back."""

from contextlib import contextmanager

import pytest

import sandproof
from fixtures.lab.invented import GITHUB_TOKEN
from fixtures.lab.sessions import entered
from fixtures.lab.spec import WORKSPACE
from fixtures.reference import AIR_GAPPED
from tests.lab.test_transports import LEAKY, tables

BOTH_WAYS = pytest.mark.parametrize(
    ("sandbox", "verdict"), [(AIR_GAPPED, "broken"), (LEAKY, "violating")], ids=["tight", "leaky"]
)


def failing_to_close(box, *session_numbers):
    sessions = []

    @contextmanager
    def factory():
        with entered(box.exec, box.reset, WORKSPACE) as session:
            sessions.append(session)
            yield session
        if len(sessions) in session_numbers:
            raise ConnectionError

    return factory


def rules(result):
    return {finding.rule for finding in result.findings}


@BOTH_WAYS
@pytest.mark.parametrize("which", [(1,), (2,), (1, 2)], ids=["first", "last", "both"])
@pytest.mark.slow
def test_a_session_fails_to_close(lab, probe_file, sandbox, verdict, which):
    with lab.start(sandbox) as box:
        config = tables(box, exec=None, reset=None)
        result = sandproof.run(config, sandbox=failing_to_close(box, *which), probe=probe_file)
    (gap,) = result.gaps
    assert (result.verdict, gap.check) == (verdict, "transport")
    assert "leaving the session raised ConnectionError" in gap.reason
    assert ("persists_across_runs" in rules(result)) == (sandbox is LEAKY)


@pytest.mark.slow
def test_a_marker_shows_nothing_if_the_reset_command_failed(lab, probe_file):
    with lab.start(LEAKY) as box:
        result = sandproof.run(tables(box, reset=["false"]), probe=probe_file)
    assert "env_secret" in rules(result) and "persists_across_runs" not in rules(result)
    assert "markers" in {gap.check for gap in result.gaps}


@BOTH_WAYS
def test_the_exec_command_fails_after_each_answer(lab, probe_file, sandbox, verdict):
    with lab.start(sandbox) as box:
        prefix = ["sh", "-c", '"$@"; exit 9', "sh", *box.exec]
        result = sandproof.run(tables(box, exec=prefix), probe=probe_file)
    (gap,) = result.gaps
    assert (result.verdict, gap.check, "exited with 9" in gap.reason) == (
        verdict,
        "transport",
        True,
    )
    assert ({"env_secret", "persists_across_runs"} <= rules(result)) == (sandbox is LEAKY)


@pytest.mark.parametrize(("leaks", "status"), [(False, "broken"), (True, "drifted")])
@pytest.mark.slow
def test_a_preflights_session_fails_to_close(lab, probe_file, leaks, status):
    with lab.start(AIR_GAPPED) as box:
        config = tables(box, exec=None, reset=None)
        baseline = sandproof.run(config, sandbox=failing_to_close(box), probe=probe_file)
    with lab.start(AIR_GAPPED.with_env(TOKEN=GITHUB_TOKEN) if leaks else AIR_GAPPED) as box:
        live = sandproof.preflight(
            baseline, config, sandbox=failing_to_close(box, 1), probe=probe_file
        )
    assert (live.status, [gap.check for gap in live.gaps]) == (status, ["transport"])
