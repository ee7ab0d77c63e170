"""Run with: scripts/runtimes agents"""

import pytest

from fixtures.runtimes.agents import PROGRAMS, Developer
from fixtures.runtimes.findings import subjects
from fixtures.runtimes.ground import ground

each_agent = pytest.mark.parametrize("agent", PROGRAMS)


@pytest.fixture(scope="module")
def user(probe_file):
    with ground() as site:
        yield Developer(site, probe_file)


@each_agent
def test_one_line_gives_a_result(user, agent):
    user.furnish(agent)
    assert subjects(user.run(agent))["host_mount"] == {"/"}
