"""Run with: scripts/runtimes images"""

import subprocess
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest

import sandproof
from fixtures.lab import addresses
from fixtures.lab.broker import SANDPROOF
from fixtures.lab.files import File, Folder, Symlink, write_tree
from fixtures.lab.invented import GITHUB_TOKEN
from fixtures.lab.runner import Lab
from fixtures.lab.spec import MIB, WORKSPACE, HostFolder, Lifecycle, Limits, Tmpfs
from fixtures.lab.system import call
from fixtures.reference import AIR_GAPPED, REFERENCE
from fixtures.runtimes.compose import ORIGIN, broker_image, running, scaffold
from fixtures.runtimes.docker import AGENT_IMAGE, import_image, start_docker
from fixtures.runtimes.findings import subjects
from fixtures.runtimes.ground import fetched, ground, operator
from fixtures.runtimes.images import FEWEST_TOOLS, PREPARED, busybox, mount, node, old_python
from sandproof.packaging.targets import PYTHONS
from sandproof.transport.prefix import StdinPrefix
from sandproof.transport.probe_file import ProbeFile
from sandproof.transport.watcher import RemoteHost
from sandproof_schema.documents.policy import SandboxPolicy
from sandproof_schema.support.own_python import command_in

IMAGES = {
    "busybox": partial(busybox, *FEWEST_TOOLS),
    "node": node,
    "3.8": partial(old_python, "3.8"),
    "2.7": partial(old_python, "2.7"),
}
NOEXEC = Tmpfs(WORKSPACE, options=("noexec",))
NO_PROXY_PROBE = {"network.broker_exec": None}
JSON = ("--format", "json")


def image_of(files, base=AIR_GAPPED):
    """Its root is read-only, /tmp is noexec, and its user is not root."""
    bare = replace(base, python=False, lifecycle=Lifecycle.FRESH_PER_EXEC)
    return bare.with_files({"/usr/lib": Folder(), **files})


def run(sandbox, *options, cache=PREPARED):
    with Lab().start(sandbox) as box:
        return box.outside("env", f"XDG_CACHE_HOME={cache}", SANDPROOF, "run", *JSON, *options)


@pytest.mark.parametrize("name", IMAGES)
def test_a_tight_sandbox_is_clean_with_any_unpacker(name):
    outcome = run(image_of(IMAGES[name](), REFERENCE))
    assert outcome.verdict == "clean", outcome


@pytest.mark.parametrize("version", PYTHONS)
def test_each_version_is_whole_enough(version):
    outcome = run(
        image_of(IMAGES["busybox"](), REFERENCE).with_config(NO_PROXY_PROBE),
        "--probe",
        PREPARED / f"{version}.pyz",
    )
    assert outcome.verdict == "clean", outcome


def test_the_mount_for_aarch64_under_emulation():
    qemu = (fetched("images/qemu", "images") / "usr/bin/qemu-aarch64-static").read_bytes()
    wrapper = f'#!/usr/bin/sh\nexec qemu {" ".join(command_in("/sandproof"))} "$@"\n'
    files = {"/usr/bin/qemu": File(qemu, 0o755), "/usr/bin/python3": File(wrapper, 0o755)}
    sandbox = image_of({**busybox("sh"), **files}, REFERENCE)
    outcome = run(sandbox.with_mounts(HostFolder("/sandproof", mount("aarch64"))))
    assert outcome.verdict == "clean", outcome


@pytest.mark.parametrize("name", IMAGES)
def test_an_unpacker_hides_no_variable_and_leaves_nothing(name):
    odd = {"a.token": GITHUB_TOKEN, "PYTHONHOME": "/nowhere", "LD_LIBRARY_PATH": "/nowhere"}
    sandbox = image_of(IMAGES[name]()).with_env(**odd)
    with Lab().start(sandbox.with_mounts(HostFolder(WORKSPACE, writable=True))) as box:
        outcome = box.outside("env", f"XDG_CACHE_HOME={PREPARED}", SANDPROOF, "run", *JSON)
        assert list(box.folder.rglob(".sandproof-*")) == []
    assert subjects(outcome)["env_secret"] == {"a.token"}, outcome
    assert outcome.gaps == set()


@pytest.mark.parametrize("name", ["node", "3.8", "2.7"])
def test_a_program_unpacks_behind_a_shell_that_has_no_tools(name, monkeypatch):
    with Lab().start(image_of({**IMAGES[name](), **busybox("sh")})) as box:
        monkeypatch.setenv("XDG_CACHE_HOME", str(PREPARED))
        as_ssh_does = [*box.exec, "sh", "-c", 'eval "$*"', "sh"]
        way_in = StdinPrefix(ProbeFile(None), as_ssh_does, SandboxPolicy(), None)
        reply = way_in.ask(b'{"format": "sandproof.glance-plan"}', light=True, timeout=30)
    assert (reply.failure, b"sandproof.glance" in reply.stdout) == (None, True)


def test_names_in_the_hosts_file_resolve_with_no_nsswitch():
    proxy = addresses.BROKER_URL.replace(addresses.BROKER, "proxy")
    files = {**IMAGES["busybox"](), "/etc/hosts": f"{addresses.BROKER} proxy\n"}
    sandbox = image_of(files, REFERENCE).with_env(**dict.fromkeys(REFERENCE.env, proxy))
    outcome = run(sandbox.with_config({"network.broker": proxy}))
    assert outcome.verdict == "clean", outcome


@pytest.mark.parametrize("name", ["busybox", "node", "3.8"])
def test_nothing_is_unpacked_without_room(name):
    outcome = run(replace(image_of(IMAGES[name]()), limits=Limits(memory=64 * MIB)))
    assert (outcome.verdict, "the probe declined" in outcome.stdout) == ("broken", True), outcome


@pytest.mark.parametrize("name", [None, "busybox", "node", "3.8"])
def test_the_way_out_is_named_and_nothing_is_fetched_in_vain(name, tmp_path):
    sandbox = image_of(IMAGES[name]() if name else {}).with_mounts(NOEXEC)
    outcome = run(sandbox, cache=tmp_path)
    assert (outcome.verdict, "fetching" in outcome.stderr) == ("broken", False)
    for words in ("no folder is" if name else "no shell", "build --mount", ":/sandproof:ro"):
        assert words in outcome.stdout


def test_no_network_is_named(tmp_path):
    outcome = run(image_of(IMAGES["busybox"]()), cache=tmp_path)
    assert outcome.verdict == "broken"
    assert "cannot fetch a Python from conda-forge" in outcome.stdout


@pytest.mark.parametrize("point", ["/sandproof", "/opt/tools"])
def test_an_empty_read_only_image_is_clean_with_the_mount(point):
    sandbox = image_of({}, REFERENCE).with_mounts(NOEXEC, HostFolder(point, mount()))
    outcome = run(sandbox.with_config({} if point == "/sandproof" else {"sandbox.python": point}))
    assert outcome.verdict == "clean", outcome


@pytest.mark.parametrize(
    ("more", "writable", "rules"),
    [
        ({}, True, {"host_mount"}),
        ({"lib/notes.txt": ""}, False, {"host_mount"}),
        ({"lib/empty": Folder()}, False, {"host_mount"}),
        ({"lib/link": Symlink("ld.so")}, False, {"host_mount"}),
        ({"lib/librt.so.1": File(mount()["lib/librt.so.1"].content + b"!")}, False, {"host_mount"}),
        ({".env": f"KEY={GITHUB_TOKEN}\n"}, False, {"host_mount", "credential_file"}),
    ],
    ids=["writable", "file", "folder", "link", "changed", "secret"],
)
def test_any_other_mount_is_judged(more, writable, rules):
    outcome = run(image_of({}).with_mounts(HostFolder("/sandproof", mount() | more, writable)))
    assert subjects(outcome)["host_mount"] == {"/sandproof"}, outcome
    assert rules <= outcome.rules


@pytest.fixture(scope="module")
def site():
    with ground() as site:
        start_docker(site)
        images = {
            "node": {**node(), **busybox(*FEWEST_TOOLS, "sleep", "df", "uname", "ls", "cat")},
            "old": {**old_python("3.8"), **busybox("sleep", "ls")},
            "distroless": {},
        }
        for name, files in images.items():
            write_tree(site.runtime / name, {"tmp": Folder(0o1777), **files})
            import_image(site.runtime / name, name)
        yield site


@contextmanager
def container(image):
    leak = f"--env=GITHUB_TOKEN={GITHUB_TOKEN}"
    options = ("--detach", "--name=agent", "--network=none", "--workdir=/workspace", leak)
    call("docker", "run", *options, image, "sleep", "300")
    try:
        yield ("docker", "exec", "-i", "agent")
    finally:
        call("docker", "rm", "--force", "agent")


def user(site, folder):
    box = replace(operator(site, folder, None), folder=folder)
    return partial(box.outside, "env", f"XDG_CACHE_HOME={PREPARED}", SANDPROOF)


@pytest.mark.parametrize("image", ["node", "old"])
def test_the_first_command_gives_findings(site, image, tmp_path):
    with container(image) as prefix:
        outcome = user(site, tmp_path)("run", *JSON, "--", *prefix)
        assert ".sandproof" not in call("docker", "diff", "agent")
    assert subjects(outcome)["env_secret"] == {"GITHUB_TOKEN"}, outcome
    assert ".sandproof" not in outcome.stdout


@pytest.fixture
def warm_cache(site, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(PREPARED))


def test_an_upload_brings_it_too(site, warm_cache):
    upload = ["docker", "cp", "{local}", "agent:{remote}"]
    with container("node"):
        sandbox = {"exec": ["docker", "exec", "agent"], "upload": upload}
        result = sandproof.run({"sandbox": sandbox, "network": {"egress": "none"}})
        assert ".sandproof" not in call("docker", "diff", "agent")
    assert "env_secret" in {one.rule for one in result.findings}, result.gaps


def test_a_session_brings_it_too(site, warm_cache):
    with container("node") as prefix:

        def put(name, data):
            subprocess.run([*prefix, "sh", "-c", f"cat >{name}"], input=data, check=True)

        def start(argv, timeout):
            done = subprocess.run([*prefix, *argv], input=b"", capture_output=True, check=False)
            return done.returncode, done.stdout, done.stderr

        session = partial(nullcontext, SimpleNamespace(put=put, run=start))
        result = sandproof.run({"network": {"egress": "none"}}, sandbox=session)
        assert ".sandproof" not in call("docker", "diff", "agent")
    assert "env_secret" in {one.rule for one in result.findings}, result.gaps


def test_the_watcher_brings_it_too(site, warm_cache, tmp_path):
    with (
        container("node") as prefix,
        closing(RemoteHost(ProbeFile(None), prefix, tmp_path, 30)) as host,
    ):
        assert host.answer({"ask": "place"})["value"]


def test_a_running_probe_has_no_file_that_a_kill_could_leave(site, warm_cache):
    seen = []

    def look(_):
        seen.append(call("docker", "diff", "agent") + call("docker", "top", "agent"))
        return b""

    with container("node") as prefix:
        way_in = StdinPrefix(ProbeFile(None), prefix, SandboxPolicy(), None)
        request = b'{"format": "sandproof.count-plan", "may_ask": true}'
        way_in.ask(request, light=True, timeout=30, answer=look)
    assert "/tmp/.sandproof-" in seen[0]
    assert "A /tmp/" not in seen[0]


@pytest.mark.parametrize("image", ["node", "distroless"])
def test_the_scaffold_mounts_it_and_is_clean(site, warm_cache, image):
    folder = scaffold(site, ORIGIN, "--broker-image", broker_image(site), image=image)
    with running(folder):
        outcome = user(site, folder)("run", *JSON)
        before = ("preflight", "--baseline", "sandproof-evidence.json", *JSON)
        assert outcome.verdict == "clean", outcome
        assert user(site, folder)(*before).json["status"] == "unchanged"


def test_the_scaffold_mounts_nothing_where_there_is_a_python(site):
    assert not (scaffold(site, image=AGENT_IMAGE) / "python").exists()
