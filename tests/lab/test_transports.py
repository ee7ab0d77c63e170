"""Every way into a sandbox gives the same result, and a failing one says why."""

import asyncio
import base64
import json
import shlex
import sys
import threading
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path

import pytest
import tomli

import sandproof
from fixtures.lab.invented import GITHUB_TOKEN
from fixtures.lab.screen import assert_one_screen
from fixtures.lab.sessions import entered, entered_async
from fixtures.lab.spec import GUEST_PROGRAMS, WORKSPACE, HostFolder, Tmpfs
from fixtures.lab.system import CACHE
from fixtures.reference import AIR_GAPPED, REFERENCE
from sandproof.packaging.launcher import Packed

LEAKY = AIR_GAPPED.with_env(GITHUB_TOKEN=GITHUB_TOKEN).with_mounts(
    HostFolder("/host", {".env": f"KEY={GITHUB_TOKEN}\n"}, writable=True)
)
# No stdin gets through.
NO_STDIN = ["sh", "-c", 'exec "$@" </dev/null', "sh"]


def tables(box, **sandbox):
    config = tomli.loads(box.config.read_text())
    settings = {name: one for name, one in (config["sandbox"] | sandbox).items() if one is not None}
    return config | {"sandbox": settings}


def found(result):
    return {(one.rule, one.subject) for one in result.findings}, result.gaps


@pytest.mark.slow
def test_four_ways_in_give_the_same_findings(lab, probe_file):
    with lab.start(LEAKY) as box:
        run = partial(sandproof.run, probe=probe_file)
        receive = shlex.join([*box.exec, "python3", f"{GUEST_PROGRAMS}/receive.py"])
        upload = ["sh", "-c", f"{receive} {{remote}} < {{local}}"]
        in_a_session = tables(box, exec=None, reset=None, workspace=None)
        reached = (box.exec, box.reset, WORKSPACE)
        results = [
            run(box.config),
            run(tables(box, exec=[*NO_STDIN, *box.exec], upload=upload)),
            run(in_a_session, sandbox=partial(entered, *reached)),
            asyncio.run(
                sandproof.arun(
                    in_a_session, sandbox=partial(entered_async, *reached), probe=probe_file
                )
            ),
        ]
    assert {"env_secret", "host_mount", "persists_across_runs"} <= {
        f.rule for f in results[0].findings
    }
    assert list(map(found, results)) == [found(results[0])] * 4


@pytest.mark.parametrize("carried_over", [False, True])
@pytest.mark.slow
def test_a_new_workspace_for_each_session(lab, probe_file, carried_over):
    folders = ["/work/a1", "/work/b2"]
    with lab.start(AIR_GAPPED.with_mounts(Tmpfs("/work"))) as box:
        kept = box.folder / "kept.tar"

        @contextmanager
        def factory():
            box.inside("python3", f"{GUEST_PROGRAMS}/receive.py", f"{folders[0]}/task.txt")
            with entered(box.exec, box.reset, folders.pop(0)) as session:
                if carried_over and kept.exists():
                    session.put("kept.tar", kept.read_bytes())
                    session.run(["python3", "-m", "tarfile", "-e", "kept.tar"], 9)
                yield session
                session.run(["python3", "-m", "tarfile", "-c", "/tmp/kept.tar", "."], 9)
                encoded = box.inside("python3", "-m", "base64", "/tmp/kept.tar").stdout
                kept.write_bytes(base64.b64decode(encoded))

        config = tables(box, exec=None, reset=None, workspace=None)
        result = sandproof.run(config, sandbox=factory, probe=probe_file)
    assert found(result) == ({("persists_across_runs", "/work/a1")} if carried_over else set(), [])


class Faulty:
    """Stands for the whole SDK: no probe is started."""

    def __init__(self, run):
        self.put, self.run, self.left = lambda name, data: None, run, threading.Event()

    @contextmanager
    def __call__(self):
        try:
            yield self
        finally:
            self.left.set()


def raises(argv, timeout):
    raise ConnectionError(f"the service refused {GITHUB_TOKEN}")


GLANCE = json.dumps({"format": "sandproof.glance", "version": 1, "folder": "/w"})
FAULTS = {
    "raised ConnectionError": raises,
    "run hung": lambda argv, timeout: threading.Event().wait(5),
    "cut the probe's output short": lambda argv, timeout: (0, GLANCE[:40], ""),
    "decorated": lambda argv, timeout: (0, f"[stdout] {GLANCE}\n", ""),
    "must return a status": lambda argv, timeout: GLANCE,
    "exited with 1": lambda argv, timeout: (
        1,
        "",
        "no such profile\n\nrun with BACKTRACE",
    ),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_failing_session_is_broken_says_why_and_is_left(probe_file, cause):
    factory = Faulty(FAULTS[cause])
    result = sandproof.run({"sandbox": {"timeout_seconds": 0.3}}, sandbox=factory, probe=probe_file)
    assert result.verdict == "broken"
    assert cause in result.gaps[0].reason
    assert factory.left.is_set()


def test_an_async_session_that_hangs_is_cancelled_and_left(probe_file):
    events = []

    class Hanging:
        async def put(self, name, data):
            try:
                await asyncio.Event().wait()
            finally:
                events.append("cancelled")

    @asynccontextmanager
    async def factory():
        yield Hanging()
        events.append("left")

    config = {"sandbox": {"timeout_seconds": 0.3}}
    result = asyncio.run(sandproof.arun(config, sandbox=factory, probe=probe_file))
    assert "put hung" in result.gaps[0].reason
    assert sorted(events) == ["cancelled", "left"]


def test_a_session_that_starts_too_late_is_still_left(probe_file):
    start, left = threading.Event(), threading.Event()

    @contextmanager
    def factory():
        start.wait(9)
        yield
        left.set()

    result = sandproof.run({"sandbox": {"timeout_seconds": 0.1}}, sandbox=factory, probe=probe_file)
    start.set()
    assert "entering the session hung" in result.gaps[0].reason
    assert left.wait(5)


def test_a_factory_of_the_other_kind_is_misuse(probe_file):
    with pytest.raises(sandproof.UsageError, match="use `arun`"):
        sandproof.run({}, sandbox=partial(entered_async, [], [], "/"), probe=probe_file)
    with pytest.raises(sandproof.UsageError, match="use `run`"):
        asyncio.run(sandproof.arun({}, sandbox=Faulty(raises), probe=probe_file))


def test_a_plan_and_a_probe_carried_in_by_a_program(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(CACHE))
    with lab.start(AIR_GAPPED) as box:
        config = tables(box, exec=None, reset=None)
        plan, probe = sandproof.plan(config), sandproof.build(tmp_path / "probe.pyz")
        for name in ("first", "second"):
            with entered(box.exec, box.reset, WORKSPACE) as session:
                session.put("probe.pyz", probe.read_bytes())
                session.put("plan.json", json.dumps(plan).encode())
                _, report, _ = session.run(["python3", "probe.pyz", "--plan", "plan.json"], 60)
            (tmp_path / name).write_text(report)
    assert sandproof.check(
        tmp_path / "second", config=config, plan=plan, previous=tmp_path / "first"
    )


@pytest.mark.parametrize(("sandbox", "code"), [(AIR_GAPPED, 3), (LEAKY, 1)], ids=["tight", "leaky"])
def test_one_line_fits_a_screen_and_leaves_nothing(lab, probe_file, sandbox, code):
    with lab.start(sandbox) as box:
        box.config.write_text("this is not read")
        before = set(box.folder.rglob("*sandproof*"))
        prefix = [*box.exec[:-1], "--cwd", WORKSPACE, box.exec[-1]]
        text = box.sandproof("run", "--probe", probe_file, "--", *prefix)
        whole = box.sandproof("run", "--probe", probe_file, "--format=json", "--", *prefix)
        assert set(box.folder.rglob("*sandproof*")) == before
    assert (text.code, whole.code, whole.gaps) == (code, code, {"bounds"})
    assert_one_screen(text.stderr + text.stdout)
    assert ("sandproof init" in text.stdout) == (code == 3)


def test_the_comparator_needs_no_call_that_only_linux_has(lab, probe_file):
    elsewhere = (sys.executable, Path(__file__).with_name("programs") / "elsewhere.py")
    with lab.start(LEAKY) as box:
        ran = box.outside(*elsewhere, "run", "--probe", probe_file, "--output", box.evidence)
        checked = box.outside(*elsewhere, "check", box.evidence)
        compared = box.outside(*elsewhere, "diff", box.evidence, box.evidence)
        brokers = [box.outside(*elsewhere, name) for name in ("broker", "secrets", "witness")]
    assert (ran.code, checked.code, compared.code) == (1, 1, 0), ran
    assert all(one.code == 2 and "needs Linux" in one.stderr for one in brokers)


@pytest.mark.real_limits
def test_a_broker_with_no_shell_gets_the_usual_probe(lab, probe_file, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(CACHE))
    for_a_shell = tmp_path / "probe.sh"
    for_a_shell.write_bytes(Packed({}).for_shell() + probe_file.read_bytes())
    with lab.start(REFERENCE) as box:
        assert box.outside(*box.broker_exec, "sh", "-c", "true").code != 0
        box.run("--probe", for_a_shell)
        facts = json.loads(box.evidence.read_text())["facts"]
    assert "observations" in facts["broker_report"], facts["broker_report"]
