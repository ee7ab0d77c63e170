"""`sandproof init -- PREFIX` on real sandboxes."""

from dataclasses import replace

import pytest
import tomli

from fixtures.lab.errors import LabError
from fixtures.lab.spec import HostFolder
from fixtures.matrix.controls import outside_name
from fixtures.reference import AIR_GAPPED
from fixtures.runtimes.newcomer import Started

ODD = '/data "a" #b'
SHARING = AIR_GAPPED.with_mounts(
    HostFolder("/project", {"only-here/a": ""}, writable=True), HostFolder(ODD, {"notes": "Text."})
)
# Like Codex's, it depends on the folder that it starts in.
FROM_THE_PROJECT = ("sh", "-c", 'test -d only-here && exec "$@"', "sh")


@pytest.mark.slow
def test_the_config_is_kept_from_the_task_and_grants_nothing(lab, tmp_path):
    with lab.start(SHARING) as box:
        project = box.folder / outside_name(SHARING, "/project")
        user, prefix = replace(box, folder=project), (*FROM_THE_PROJECT, *box.exec)
        with pytest.raises(LabError, match=r"the task can write own\.toml"):
            Started(user, tmp_path, prefix, "--output=own.toml")
        with pytest.raises(LabError, match="beyond its reach"):
            Started(user, project / "settings", prefix)
        started = Started(user, tmp_path, prefix)
        assert [path.name for path in project.iterdir()] == ["only-here"]
        assert started.config.is_relative_to(tmp_path)
        as_written = started.run()
        started.turn_on("granted", "wallclock_seconds")
        edited, granted = started.config.read_text(), started.run()
        with pytest.raises(LabError, match="already exists"):
            Started(user, tmp_path, prefix)
    assert started.config.read_text() == edited
    assert set(tomli.loads(edited)["sandbox"]["granted"]) == {"/project", ODD}
    assert {"host_mount", "wallclock_uncapped"} <= as_written.rules
    # Nothing resets this sandbox, and the config says so.
    assert (granted.rules, granted.gaps) == (set(), {"bounds"})


def test_a_prefix_that_fails_leaves_no_config(lab, tmp_path):
    with lab.start(AIR_GAPPED) as box:
        user = replace(box, folder=tmp_path)
        with pytest.raises(LabError, match=r"(?s)no such container.*no config was written"):
            Started(user, tmp_path, ("sh", "-c", "echo no such container >&2; exit 1"))
        assert list(tmp_path.iterdir()) == []
        (tmp_path / "sandproof.toml").symlink_to("planted")
        with pytest.raises(LabError, match="already exists"):
            Started(user, tmp_path, box.exec)
