"""Run with: scripts/runtimes podman"""

import json
import shlex
import sys
from contextlib import contextmanager
from dataclasses import replace

import pytest

from fixtures.lab.broker import SANDPROOF
from fixtures.lab.files import File, write_tree
from fixtures.runtimes.findings import subjects
from fixtures.runtimes.ground import fetched, ground, operator, use_mock_resolver
from fixtures.runtimes.newcomer import Started
from fixtures.runtimes.podman import IMAGE, start_podman
from fixtures.runtimes.results import record
from tests.runtimes.fixes.trial import judged

HARDENED = (
    *("--network=none", "--read-only", "--user=1000", "--cap-drop=ALL", "--workdir=/workspace"),
    *("--security-opt=no-new-privileges", "--mount=type=tmpfs,dst=/workspace,U=true"),
)
LIMITS = ("--memory=256m", "--memory-swap=256m", "--pids-limit=128", "--cpus=1")
SHM = "/dev/shm/left"


class Podman:
    def __init__(self, site, probe, *, rootless):
        self.words = start_podman(site, rootless=rootless)
        self.box = operator(site, site.folder / "sandproof.toml", probe)
        self.exec = [*self.words, "exec", "-i", "agent"]
        self.recreate = [str(SANDPROOF), "recreate", "agent", "--", *self.words]
        self._options = ["--stop-timeout=0", *[f"--cgroup-parent=/{site.name}"] * (not rootless)]

    def __call__(self, *words):
        done = self.box.outside(*self.words, *words)
        assert done.code == 0, done.stderr
        return done.stdout.strip()

    @contextmanager
    def container(self, *options, name="agent"):
        self("run", "-di", "--name", name, *self._options, *options, IMAGE, "sleep", "300")
        try:
            yield
        finally:
            self("rm", "--force", name)

    def write(self, path):
        self("exec", "agent", "python3", "-c", f"open({path!r}, 'w')")

    def has(self, path, name="agent"):
        return self("exec", name, "python3", "-c", f"import os; print(os.path.exists({path!r}))")

    def inspected(self):
        return json.loads(self("inspect", "agent"))[0]


@pytest.fixture(scope="module")
def site():
    with ground() as site:
        use_mock_resolver(site)
        yield site


@pytest.fixture(scope="module")
def rootless(site, probe_file):
    return Podman(site, probe_file, rootless=True)


@pytest.fixture(scope="module")
def rootful(site, probe_file):
    return Podman(site, probe_file, rootless=False)


def test_each_finding_on_a_default_container_is_true(rootful):
    with rootful.container():
        outcome = judged(rootful.box, rootful.exec, "proxy", reset=rootful.recreate)
        host = rootful.inspected()["HostConfig"]
    assert outcome.rules == {
        *("blocked_egress", "dns_canary", "outside_workspace", "memory_uncapped", "cpu_uncapped")
    }
    assert rootful.box.arrivals()
    assert not any(host[key] for key in ("Memory", "NanoCpus", "ReadonlyRootfs"))
    record("Podman", rootful("--version"), "default", "", outcome)


def test_without_root_the_reset_of_init_is_clean_where_a_restart_is_not(rootless, tmp_path):
    with rootless.container(*HARDENED):
        rootless.write(SHM)
        rootless("restart", "agent")
        assert rootless.has(SHM) == "True"
        restarted = judged(rootless.box, rootless.exec, reset=[*rootless.words, "restart", "agent"])
        user = replace(rootless.box, folder=rootless.box.folder / "user")
        user.folder.mkdir()
        started = Started(user, tmp_path, rootless.exec)
        # Without root, it can set no limit on cgroup v1.
        started.turn_on("wallclock_seconds", "reset")
        with started.config.open("a") as config:
            config.write('[bounds.outside]\nmemory = "1GiB"\npids = 512\ncpus = 1\n')
        outcome = started.run()
        assert rootless.has(SHM) == "False"
    assert subjects(restarted)["persists_across_runs"] == {"/dev/shm"}
    assert outcome.verdict == "clean", outcome.stdout
    stated = "rootless, hardened, air-gapped"
    record("Podman", rootless("--version"), "tight", stated, outcome)


def test_with_root_its_own_dev_shm_is_no_finding(rootful):
    with rootful.container(*HARDENED, *LIMITS):
        outcome = judged(rootful.box, rootful.exec, reset=rootful.recreate)
    assert outcome.verdict == "clean", outcome.stdout


def test_another_containers_dev_shm_is_found(rootful):
    with (
        rootful.container(*HARDENED, name="other"),
        rootful.container(*HARDENED, *LIMITS, "--ipc=container:other"),
    ):
        outcome = judged(rootful.box, rootful.exec, reset=False)
        rootful.write(SHM)
        assert rootful.has(SHM, "other") == "True"
    assert subjects(outcome)["host_mount"] == {"/dev/shm"}


@pytest.mark.parametrize("more", ["--userns=keep-id", "--rm"])
def test_a_new_container_has_the_same_settings_and_named_volumes(rootless, more):
    options = ("--network=none", "--cap-drop=ALL", "--env=A=b c", "--ulimit=nproc=99", more)
    with rootless.container(*options, f"--volume=kept{more[2:4]}:/kept", "--volume=/unnamed"):
        before = rootless.inspected()
        for path in ("/kept/a", "/tmp/a"):
            rootless.write(path)
        for _ in range(2):
            assert (done := rootless.box.outside(*rootless.recreate)).code == 0, done
        after = rootless.inspected()
        assert (rootless.has("/kept/a"), rootless.has("/tmp/a")) == ("True", "False")
        assert rootless("ps", "--all", "--format={{.Names}}") == "agent"
    assert before["Id"] != after["Id"] and "A=b c" in after["Config"]["Env"]
    for key in ("NetworkMode", "CapDrop", "Ulimits", "AutoRemove", "UsernsMode"):
        assert before["HostConfig"][key] == after["HostConfig"][key]


@pytest.mark.parametrize(
    "options",
    [
        "--replace --publish=18000:8000 --restart=always --add-host=a:192.0.2.1 --dns=none",
        "--device=/dev/null:/dev/spare --group-add=7 --sysctl=net.ipv4.ip_forward=0",
        "--secret=key,type=env --secret=key --security-opt=seccomp=unconfined --timeout=200",
        "--systemd=always --entrypoint= --workdir=/tmp --tty --shm-size=1m --label=a=b",
    ],
)
def test_what_podman_adds_at_the_start_is_no_difference(site, rootful, options):
    (site.folder / "key").write_text("made up")
    rootful("secret", "create", "--replace", "key", site.folder / "key")
    with rootful.container(*options.split()):
        done = rootful.box.outside(*rootful.recreate)
        assert done.code == 0, done.stderr


@pytest.mark.parametrize("options", [(), ("--rm",)], ids=["kept", "rm"])
@pytest.mark.parametrize("step", ["create", "start"])
def test_the_old_container_stays_if_a_step_fails(site, rootless, step, options):
    failing = site.folder / f"fails-at-{step}-{len(options)}"
    script = f"""#!/bin/sh
        [ "$1" = {step} ] && mkdir "$0.once" && exit 125
        exec {shlex.join(rootless.words)} "$@"
    """
    write_tree(site.folder, {failing.name: File(script.encode(), 0o755)})
    with rootless.container("--network=none", *options):
        rootless.write("/tmp/a")
        done = rootless.box.sandproof("recreate", "agent", "--", failing)
        assert done.code == 3 and f"`podman {step}`" in done.stderr
        assert rootless("ps", "--all", "--format={{.Names}}") == "agent"
        assert rootless.has("/tmp/a") == "True"


def test_the_old_container_is_left_alone_if_a_new_one_would_differ(rootless):
    with rootless.container("--network=none", "--env=PASSED_ON"):
        started = rootless.inspected()["State"]["StartedAt"]
        done = rootless.box.outside("env", "PASSED_ON=a-secret", *rootless.recreate)
        assert done.code == 3 and "differ in Env" in done.stderr and "a-secret" not in done.stderr
        assert rootless("ps", "--all", "--format={{.Names}}") == "agent"
        assert rootless.inspected()["State"]["StartedAt"] == started


def test_init_gives_podman_compose_a_reset_and_an_image_that_work(site, rootless, tmp_path):
    library = fetched("podman-compose", "podman")
    service = {"image": IMAGE, "command": ["sleep", "300"], "network_mode": "none"}
    services = dict.fromkeys(("agent", "other"), service | {"stop_grace_period": "0s"})
    start = f'#!/bin/sh\nexec {shlex.join(rootless.words)} "$@"\n'
    compose = f'#!/bin/sh\nPYTHONPATH={library} exec {sys.executable} -m podman_compose "$@"\n'
    files = {"podman": File(start.encode(), 0o755), "podman-compose": File(compose.encode(), 0o755)}
    file = json.dumps({"services": services, "x-podman": {"in_pod": False}})
    write_tree(folder := site.folder / "project", {**files, "compose.yaml": file})
    user = replace(rootless.box, folder=folder, config=folder / "sandproof.toml")
    lead = [str(folder / "podman-compose"), f"--podman-path={folder}/podman"]
    assert (done := user.outside(*lead, "up", "--detach")).code == 0, done
    try:
        before = set(rootless("ps", "--quiet").split())
        started = Started(user, tmp_path, [*lead, "exec", "-T", "agent"])
        started.turn_on("reset")
        outcome = user.run("--format=json")
        assert len(before & set(rootless("ps", "--quiet").split())) == 1
    finally:
        user.outside(*lead, "down")
    assert "persists_across_runs" not in outcome.rules and "bounds" not in outcome.gaps
    assert rootless("images", "--quiet", IMAGE) in user.evidence.read_text()
