"""bubblewrap and runc. Run with: scripts/runtimes fixes"""

import shlex
from dataclasses import replace

import pytest

from fixtures.lab import invented
from fixtures.lab.broker import SANDPROOF
from fixtures.lab.files import hand_over
from fixtures.lab.system import call, module_command
from fixtures.matrix.privileges import AT_A_TERMINAL
from fixtures.runtimes import limited
from fixtures.runtimes.ground import ground, operator
from fixtures.runtimes.roots import UID, make_root
from sandproof.judge.changes import TERMS, Step, told
from tests.runtimes.fixes.cases import CASES
from tests.runtimes.fixes.follower import document
from tests.runtimes.fixes.trial import furnish, mend, set_up, write_config

BWRAP = (
    "bwrap --unshare-user --setenv PATH /usr/bin --proc /proc --dev /dev --tmpfs /tmp "
    "--symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64"
)
OCI = [
    *('ociVersion: "1.0.2"', 'process.args: ["sleep", "300"]', 'process.cwd: "/"'),
    *(f"process.user.uid: {UID}", f"process.user.gid: {UID}", 'process.env[]: "PATH=/usr/bin"'),
    *(f'linux.namespaces[]: {{"type": "{one}"}}' for one in ("pid", "ipc", "network", "mount")),
    *('linux.namespaces[]: {"type": "cgroup"}', 'linux.readonlyPaths: ["/proc/sys"]'),
    'mounts[]: {"destination": "/proc", "type": "proc"}',
    'mounts[]: {"destination": "/dev", "type": "tmpfs", "options": ["mode=755"]}',
    'mounts[]: {"destination": "/sys", "type": "sysfs", "options": ["ro"]}',
    'mounts[]: {"destination": "/sys/fs/cgroup", "type": "cgroup", "options": ["ro"]}',
]


@pytest.fixture(scope="module")
def site():
    with ground() as site:
        yield site


@pytest.fixture(scope="module")
def things(site):
    return furnish(site)


@pytest.mark.parametrize("name", CASES["bubblewrap"])
def test_bubblewrap(site, things, probe_file, name):
    """As an ordinary user in a limited cgroup, at a terminal."""
    (folder := site.folder / f"user-{name}").mkdir()
    (folder / "probe.pyz").write_bytes(probe_file.read_bytes())
    hand_over(folder, UID)
    token = [f"GITHUB_TOKEN={invented.GITHUB_TOKEN}"] * (name == "careless")

    def assess(setup, egress):
        prefix = [*shlex.split(" ".join([*setup.around, BWRAP])), *setup.words, "--"]
        config = write_config(folder / "sandproof.toml", setup, egress, exec=prefix)
        return replace(operator(site, config, probe_file), folder=folder).outside(
            *AT_A_TERMINAL,
            *module_command(limited.__name__, site.name),
            *("env", *token, SANDPROOF, "run", "--probe=probe.pyz", "--format=json"),
        )

    mend(CASES["bubblewrap"][name], things, assess)


@pytest.fixture(scope="module")
def on_runc(site, probe_file):
    bundle = site.folder / "bundle"
    make_root(bundle / "rootfs", ("sleep", "setpriv"))
    runc = ["runc", f"--root={site.runtime}/runc"]
    # The container would keep the reset's output open.
    start = f"{shlex.join(runc)} run --detach --bundle {bundle} agent </dev/null >/dev/null 2>&1"
    reset = ["sh", "-c", f"{shlex.join(runc)} delete --force agent; {start}"]

    def assess(setup, egress):
        own = ['root.path: "rootfs"', f'linux.cgroupsPath: "/{site.name}-runc"']
        (bundle / "config.json").write_text(document([*OCI, *own, *setup.settings]))
        prefix = [*runc, "exec", "agent", *shlex.split(" ".join(setup.around))]
        config = write_config(
            site.folder / "sandproof.toml", setup, egress, exec=prefix, reset=reset
        )
        call(*reset)
        try:
            return operator(site, config, probe_file).run("--format=json")
        finally:
            call(*runc, "delete", "--force", "agent")

    return assess


def test_runc(things, on_runc):
    mend(CASES["oci"]["careless"], things, on_runc)


def test_a_machines_way_to_set_no_new_privileges(things, on_runc):
    case = CASES["machine"]["setuid"]
    setup = set_up(case, things)
    assert "privileged_program" in on_runc(setup, "none").rules
    setup.follow(told([Step("no_new_privs")], TERMS["machine"], {}))
    outcome = on_runc(setup, "none")
    assert "privileged_program" not in outcome.rules and "filesystem" not in outcome.gaps
    assert setup.applied == {case.applies}
