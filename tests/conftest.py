"""Rules for the whole suite: it runs only sealed, and in CI nothing may be skipped."""

import os
from pathlib import Path

import hypothesis
import pytest

from fixtures.lab.errors import NotSealed, Unsupported
from fixtures.lab.guard import require_seal
from fixtures.lab.privileges import privileges
from fixtures.lab.probe import current_probe
from fixtures.lab.runner import Lab

pytest_plugins = ["tests.probe_files.fixtures"]

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50
)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--update-snapshots", action="store_true", help="rewrite what is stored")


def pytest_configure():
    try:
        require_seal()
    except NotSealed as error:
        raise pytest.UsageError(str(error)) from None


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_limits") and not privileges().cgroup_limits:
        pytest.skip("real limits need a cgroup of our own")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except Unsupported as error:
        pytest.skip(str(error))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))


def _fail_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI. {report.longrepr[2]}"
    return report


def pytest_terminal_summary(terminalreporter):
    for shortfall in privileges().shortfalls():
        terminalreporter.line(shortfall, yellow=True)


@pytest.fixture(scope="session")
def probe_file() -> Path:
    return current_probe()


@pytest.fixture(scope="session")
def lab(probe_file: Path) -> Lab:
    return Lab(probe_file)
