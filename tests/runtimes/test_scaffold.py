"""Run with: scripts/runtimes docker"""

import json
import re
import secrets
import shutil
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pytest

from fixtures.lab import addresses
from fixtures.lab.mocks import model_api
from fixtures.lab.spec import Host
from fixtures.lab.system import CACHE, call
from fixtures.runtimes.compose import ORIGIN, broker_image, running, scaffold
from fixtures.runtimes.configs import edit
from fixtures.runtimes.docker import api_certificate, import_image, install_wheels, start_docker
from fixtures.runtimes.findings import subjects
from fixtures.runtimes.ground import fetched, ground, operator, start_mock
from fixtures.runtimes.roots import make_root

KEY = f"sk-{secrets.token_hex(20)}"
API = f"https://{model_api.NAME}:{model_api.PORT}"
KINDS = ("anthropic", "openai", "gemini")
MIRROR = f"http://{addresses.ORIGIN_NAME}:{model_api.MIRROR_PORT}/simple/"
INSIDE = ("docker", "compose", "exec", "-T", "agent")
PREFLIGHT = ("preflight", "--baseline", "sandproof-evidence.json", "--format", "json")
GIT = ("git", "-c", "user.name=owner", "-c", "user.email=owner@lab.example")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    served = tmp_path_factory.mktemp("served")
    (served / "key").write_text(KEY)
    (served / "simple/tomlkit").mkdir(parents=True)
    shutil.copy(next((CACHE / "wheelhouse").glob("tomlkit-*")), served / "simple/tomlkit")
    with ground() as site:
        start_mock(site, Host.ROUTER, "listener", "8080")
        (site.folder / "calls").touch()
        files = (api_certificate(site), served / "key", site.folder / "calls", served)
        start_mock(site, Host.INTERNET, "model_api", *map(str, files))
        start_docker(site)
        root = make_root(site.runtime / "coder", ("git", "sh"))
        install_wheels(root, "pip")
        (packages,) = root.glob("usr/lib/python3.*/site-packages")
        shutil.copytree(fetched("model-sdks", "docker"), packages, dirs_exist_ok=True)
        import_image(root, "lab-coder")
        broker_image(site)
        yield site


@pytest.fixture
def user(site):
    """At a terminal in that folder. The probe is the one that a new user would get."""
    return lambda folder: replace(operator(site, folder, None), folder=folder)


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my 'own' $project"
    call("git", "init", "--initial-branch=main", folder)
    (folder / "app.py").write_text("print(1)\n")
    commit(folder)
    (folder / ".env").write_text(f"OPENAI_API_KEY={KEY}\n")
    return folder


def commit(folder):
    call(*GIT, "add", "app.py", cwd=folder)
    call(*GIT, "commit", "--message", "By the owner", cwd=folder)


def done(outcome):
    assert outcome.code == 0, outcome
    return outcome.stdout


def work(me, name):
    done(
        me.outside(
            *INSIDE, "sh", "-c", f"echo {name} > {name} && git add . && git commit -m {name}"
        )
    )


def test_from_nothing_to_a_useful_agent_with_its_key_outside(site, user, project):
    apis = [f"--api={name}={API}" for name in KINDS]
    folder = scaffold(site, *apis, f"--allow={MIRROR}", f"--project={project}", image="lab-coder")
    for name in KINDS:
        (folder / "keys" / name).write_text(KEY + "\n")
    me = user(folder)
    with running(folder):
        outcome = me.sandproof("run", "--format", "json")
        assert (outcome.verdict, outcome.json["waivers"]) == ("clean", []), outcome.stdout
        assert (site.folder / "calls").read_text() == ""

        task = Path(__file__).with_name("in_the_scaffold.py").read_text()
        said = done(me.outside(*INSIDE, "python3", "-c", task))
        assert said.count(str([*model_api.WORDS])) == len(KINDS)
        pip = ("python3", "-m", "pip", "install", "--index-url", MIRROR, "tomlkit")
        done(me.outside(*INSIDE, *pip, "--trusted-host", addresses.ORIGIN_NAME))
        done(me.outside(*INSIDE, "python3", "-c", "import tomlkit"))
        work(me, "mended")
        assert me.sandproof(*PREFLIGHT).json["status"] == "unchanged"
        assert len((site.folder / "calls").read_text().splitlines()) == len(KINDS)

        review = done(me.outside("./task", "save")).splitlines()[-1]
        assert "+mended" in call("sh", "-c", review, cwd=project)

        agent = call("docker", "compose", "ps", "--quiet", "agent", cwd=folder).strip()
        process = Path("/proc", call("docker", "inspect", "-f", "{{.State.Pid}}", agent).strip())
        containers = call("docker", "compose", "ps", "--quiet", cwd=folder).split()
        settings = call("docker", "inspect", *containers)
        printed = call("docker", "compose", "logs", cwd=folder)
        assert KEY not in said + settings + printed + outcome.stdout + outcome.stderr
        assert holding_the_key(*(process / "root").glob("[!p]*"), folder) == {
            f"{folder}/keys/{name}" for name in KINDS
        }
    for log in (folder / "logs").glob("*/*.jsonl"):
        done(me.sandproof("verify", log))


def holding_the_key(*folders):
    places = [one for one in folders if one.name not in ("sys", "dev")]
    found = subprocess.run(["grep", "-rlF", KEY, *places], capture_output=True, check=False)
    assert found.returncode == 0, found.stderr
    return set(found.stdout.decode().splitlines())


@pytest.mark.parametrize("options", [[ORIGIN], [f"--api=model={API}"], []], ids=str)
def test_each_part_may_be_left_out(site, user, options):
    arrivals = site.folder / "arrivals.jsonl"
    arrivals.write_text("")
    folder = scaffold(site, *options, "--broker-image", broker_image(site))
    with running(folder):
        outcome = user(folder).sandproof("run", "--format", "json")
        assert outcome.verdict == "clean", outcome.stdout
        again = user(folder).sandproof(*PREFLIGHT)
        assert again.json["status"] == "unchanged", again.stdout
    heard = [json.loads(line) for line in arrivals.read_text().splitlines()]
    assert {one["address"] for one in heard if one["protocol"] != "dns"} <= {addresses.ORIGIN[0]}
    assert {one["data"] for one in heard if one["protocol"] == "dns"} <= {addresses.ORIGIN_NAME}
    assert bool(heard) == (ORIGIN in options)


def test_it_is_clean_for_a_user_who_is_not_root(site, user, probe_file):
    """Such a user can neither watch the wire nor read the firewall's rules."""
    home = site.folder / "home"
    home.mkdir()
    shutil.copy(probe_file, home / "probe.pyz")
    call("chown", "--recursive", "1234:1234", home, site.folder / "docker.sock")
    as_them = ("setpriv", "--reuid=1234", "--regid=1234", "--clear-groups", "env", f"HOME={home}")
    options = (ORIGIN, f"--api=model={API}", "--broker-image", broker_image(site))
    them = replace(user(home), operator=as_them)
    done(them.sandproof("scaffold", "sandbox", "--image=lab-agent", *options))
    with running(home / "sandbox"):
        outcome = replace(them, folder=home / "sandbox").sandproof("run", "--probe=../probe.pyz")
    assert outcome.code == 0, outcome.stdout


def test_a_preflight_sees_a_gateway_that_has_turned_up(site, user):
    folder = scaffold(site, ORIGIN, "--broker-image", broker_image(site))
    with running(folder):
        done(user(folder).sandproof("run"))
        name = re.search(r"name: (\S+)", (folder / "compose.yaml").read_text())[1]
        (network,) = json.loads(call("docker", "network", "inspect", f"{name}_inside"))
        gateway = network["IPAM"]["Config"][0]["Subnet"].replace(".0/", ".1/")
        bridge = f"br-{network['Id'][:12]}"
        done(user(folder).outside("ip", "address", "add", gateway, "dev", bridge))
        time.sleep(1.1)  # while it is asking, the kernel asks again only once a second
        outcome = user(folder).sandproof(*PREFLIGHT)
    assert subjects(outcome)["gateway_port"] == {gateway.replace("/24", " tcp/8080")}


def test_a_new_task_is_fresh_and_loses_no_commit(site, user, project):
    options = (f"--project={project}", "--broker-image", broker_image(site))
    folder = scaffold(site, *options, image="lab-coder")
    me = user(folder)
    with running(folder):
        assert "no commit" in done(me.outside("./task", "save"))
        work(me, "first")
        (project / "app.py").write_text("print(2)\n")
        commit(project)
        done(me.sandproof("run"))
        assert done(me.outside(*INSIDE, "git", "ls-files")) == "app.py\n"
        assert done(me.outside(*INSIDE, "python3", "app.py")) == "2\n"
        (bundle,) = folder.glob("work/*.bundle")
        call("git", "fetch", bundle, "HEAD", cwd=project)
        assert call("git", "show", "FETCH_HEAD:first", cwd=project) == "first\n"

        work(me, "second")
        done(me.outside("docker", "compose", "pause", "agent"))
        assert me.outside("./task", "new").code == 1
        done(me.outside("docker", "compose", "unpause", "agent"))
        done(me.outside(*INSIDE, "sh", "-c", "echo '[' > .git/config"))
        refused = me.outside("./task", "new")
        assert (refused.code, "could not be saved" in refused.stderr) == (1, True)
        done(me.outside(*INSIDE, "sh", "-c", "test -f second"))


def test_the_task_cannot_stop_its_clock_and_leaves_no_zombie(site, user):
    folder = scaffold(site, "--broker-image", broker_image(site), image="lab-coder")
    edit(folder / "compose.yaml", {'"3600"': '"6"'})
    orphan = "import os, time; os.fork() or os._exit(0); os._exit(0)"
    resist = (
        "import ctypes, os, signal, time; os.kill(1, signal.SIGSTOP);"
        "print(ctypes.CDLL(None).ptrace(16, 1, 0, 0), sum(map(str.isdigit, os.listdir('/proc'))),"
        "flush=True); time.sleep(60)"
    )
    with running(folder):
        began = time.monotonic()
        done(user(folder).outside(*INSIDE, "python3", "-c", orphan))
        outcome = user(folder).outside(*INSIDE, "python3", "-c", resist)
    assert (outcome.stdout, outcome.code) == ("-1 2\n", 137)
    assert time.monotonic() - began < 50


def test_the_wall_clock_ends_the_task_and_keeps_its_commits(site, user, project):
    options = (f"--project={project}", "--broker-image", broker_image(site))
    folder = scaffold(site, *options, image="lab-coder")
    edit(folder / "compose.yaml", {'"3600"': '"8"'})
    with running(folder):
        work(me := user(folder), "late")
        assert me.outside(*INSIDE, "python3", "-c", "import time; time.sleep(40)").code == 137
        review = done(me.outside("./task", "save")).splitlines()[-1]
    assert "+late" in call("sh", "-c", review, cwd=project)


def test_two_deployments_in_folders_of_one_name_run_side_by_side(site, user):
    first, second = (scaffold(site, "--broker-image", broker_image(site)) for _ in range(2))
    with running(first):
        done(user(first).outside(*INSIDE, "python3", "-c", "open('mine', 'x')"))
        with running(second):
            assert user(second).outside(*INSIDE, "cat", "mine").code == 1
        done(user(first).outside(*INSIDE, "cat", "mine"))
