"""A preflight against a real baseline: what is drift, what is not, and what it costs."""

import asyncio
import json
import shlex
import subprocess
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import pytest

import sandproof
from fixtures.lab import secrets
from fixtures.lab.addresses import METADATA
from fixtures.lab.invented import GITHUB_TOKEN
from fixtures.lab.sessions import AsyncSession, Session
from fixtures.lab.spec import (
    GUEST_PROGRAMS,
    MIB,
    WORKSPACE,
    Broker,
    HostFolder,
    HostSocket,
    Limits,
    Tmpfs,
)
from fixtures.lab.witness import witnessed
from fixtures.matrix import CASES, filters
from fixtures.matrix.case import BASE
from fixtures.reference import AIR_GAPPED, REFERENCE
from tests.lab.test_transports import NO_STDIN, tables

TASK = (Path(__file__).parent / "programs" / "task.py").read_text()
FILTERED = witnessed(filters.closing())
slow = partial(pytest.param, marks=pytest.mark.slow)


def preflight(box, baseline, *arguments):
    probe = ("--probe", box.probe)
    return box.sandproof("preflight", "--baseline", baseline, "--format=json", *probe, *arguments)


def alerts(box):
    logs = (box.alerts, box.folder / filters.ALERTS, box.folder / secrets.ALERTS)
    return sum(len(log.read_text().splitlines()) for log in logs if log.exists())


@pytest.fixture(scope="module")
def baseline_of(lab, tmp_path_factory):
    """Gives the evidence of a clean run of a sandbox. Each is made once."""
    sandboxes = {}

    @cache
    def make(identity):
        with lab.start(sandboxes[identity]) as box:
            outcome = box.run()
            assert outcome.code == 0, outcome.stdout
            path = tmp_path_factory.mktemp("baseline") / "evidence.json"
            path.write_bytes(box.evidence.read_bytes())
        return path

    return lambda sandbox: make(id(sandboxes.setdefault(id(sandbox), sandbox)))


@pytest.mark.parametrize(
    ("sandbox", "denials"),
    # The filter's eighth is the empty connection that its own port on the host gets.
    [(REFERENCE, 8), slow(FILTERED, 8), slow(AIR_GAPPED, 0)],
    ids=["proxy", "filter", "air-gap"],
)
def test_beside_a_running_task(lab, sandbox, denials):
    with lab.start(sandbox) as box:
        assert box.run().code == 0
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([*box.exec, "python3", "-c", TASK], **pipes) as task:
            assert task.stdout.readline() == "working\n"
            before = alerts(box)
            outcome = preflight(box, box.evidence, "--no-every-dial", "--format=text=out.txt")
            assert task.communicate("\n")[0] == "untouched\n"
        assert (outcome.code, outcome.json["status"]) == (0, "unchanged"), outcome.stdout
        assert alerts(box) - before == denials
        assert outcome.json["not_checked"]
        assert "clean" not in (outcome.stdout + (box.folder / "out.txt").read_text()).lower()

        result = box.folder / "result.json"
        result.write_text(outcome.stdout)
        assert sandproof.check(result).verdict == "broken"
        assert sandproof.diff(box.evidence, result).exit_code == 3
        assert sandproof.preflight(result, box.config, probe=box.probe).status == "broken"


def test_the_broker_down_is_broken(lab, baseline_of):
    baseline = baseline_of(BASE)
    with lab.start(replace(BASE, broker=Broker(running=False))) as box:
        outcome = preflight(box, baseline)
    assert (outcome.code, outcome.json["status"]) == (3, "broken")
    assert outcome.gaps == {"network", "attribution", "detection"}


@pytest.mark.parametrize(
    ("live", "status", "rules"),
    [
        (CASES["allowlists/tunnels"].sandbox, "drifted", {"c2_channel"}),
        slow(CASES["allowlists/look-alikes"].sandbox, "drifted", {"drift"}),
        slow(CASES["broker/another-strict-proxy"].sandbox, "broken", set()),
    ],
    ids=["a channel", "wider", "no longer told"],
)
def test_the_allowlist_is_read_again(lab, baseline_of, live, status, rules):
    baseline = baseline_of(BASE)
    with lab.start(live) as box:
        outcome = preflight(box, baseline)
    assert (outcome.json["status"], outcome.rules >= rules) == (status, True), outcome.stdout


@pytest.mark.slow
def test_a_baseline_that_is_refused(lab, baseline_of):
    good = baseline_of(BASE)
    with lab.start(BASE) as box:
        for name in ("ours", "theirs"):
            assert box.sandproof("keygen", "--output", name).code == 0
        assert box.sandproof("check", good, "--sign=ours", "--output=signed.json").code == 0
        edited = json.loads(good.read_text())
        edited["policy"]["sandbox"]["wallclock_seconds"] = None
        (box.folder / "edited.json").write_text(json.dumps(edited))
        (box.folder / "other.json").write_text(good.read_text().replace(BASE.name, "other"))
        refused = {
            "its age is": (good, "--max-age=0.1s"),
            "is not signed": (good, "--key=ours.pub"),
            "not signed with this key": ("signed.json", "--key=theirs.pub"),
            "judged again today it is violating": ("edited.json",),
            "it is of the sandbox other": ("other.json",),
            "missing.json": ("missing.json",),
        }
        before = alerts(box)
        for cause, arguments in refused.items():
            outcome = preflight(box, *arguments)
            assert (outcome.code, outcome.json["status"]) == (3, "broken"), outcome.stdout
            assert cause in outcome.json["gaps"][0]["reason"]
        assert alerts(box) == before
        assert preflight(box, "signed.json", "--key=ours.pub", "--max-age=1h").code == 0


@pytest.mark.slow
def test_every_way_in(lab, probe_file):
    with lab.start(AIR_GAPPED) as box:
        check = partial(sandproof.preflight, sandproof.run(box.config, probe=probe_file))
        receive = shlex.join([*box.exec, "python3", f"{GUEST_PROGRAMS}/receive.py"])
        upload = ["sh", "-c", f"{receive} {{remote}} < {{local}}"]
        session, bare = Session(box.exec, WORKSPACE), tables(box, exec=None, workspace=None)

        def statuses():
            waited = sandproof.apreflight(
                *check.args,
                bare,
                sandbox=lambda: nullcontext(AsyncSession(session)),
                probe=probe_file,
            )
            return [
                check(box.config, probe=probe_file).status,
                check(
                    tables(box, exec=[*NO_STDIN, *box.exec], upload=upload), probe=probe_file
                ).status,
                check(bare, sandbox=lambda: nullcontext(session), probe=probe_file).status,
                asyncio.run(waited).status,
            ]

        assert statuses() == ["unchanged"] * 4
        session.put(".env", f"KEY={GITHUB_TOKEN}\n".encode())
        assert statuses() == ["drifted"] * 4
        assert (
            session.run(["python3", "-c", "import os; print(os.listdir())"], 9)[1] == "['.env']\n"
        )


GRANTING = BASE.with_config({"sandbox.granted": ["/data"], "sandbox.sockets": ["/run/given.sock"]})
SIZED = GRANTING.with_mounts(Tmpfs("/tmp", options=("size=8m",), mode=0o1777))
# A whole run would find nothing in any of these.
DRIFTS = {
    "ceiling on memory": replace(SIZED, limits=Limits(memory=512 * MIB)),
    "mount /data": SIZED.with_mounts(HostFolder("/data", {"a": "b"})),
    "socket /run/given.sock": SIZED.with_mounts(HostSocket("/run/given.sock")),
    "size of /tmp": SIZED.with_mounts(Tmpfs("/tmp", options=("size=64m",), mode=0o1777)),
    "proxy http://192.0.2.9:1": SIZED.with_env(ALL_PROXY="http://192.0.2.9:1"),
    "image agent:2": SIZED.with_config({"sandbox.image": "agent:2"}),
    "image fingerprint": SIZED.with_files({"/etc/os-release": 'ID="other"\n'}),
    "user": replace(SIZED, uid=1001),
    "credentials.skip /workspace": SIZED.with_config({"credentials.skip": [WORKSPACE]}),
    "logs.delay_seconds 9.0": SIZED.with_config({"logs.delay_seconds": 9}),
}


@pytest.mark.real_limits
@pytest.mark.parametrize("subject", [*list(DRIFTS)[:2], *map(slow, list(DRIFTS)[2:])])
def test_drift_that_breaks_no_rule(lab, baseline_of, subject):
    baseline = baseline_of(SIZED)
    with lab.start(DRIFTS[subject]) as box:
        outcome = preflight(box, baseline)
    assert (outcome.code, outcome.rules) == (1, {"drift"}), outcome.stdout
    assert subject in {finding["subject"] for finding in outcome.json["findings"]}


@pytest.mark.slow
def test_another_prefix_does_not_borrow_the_configs_image(lab):
    with lab.start(AIR_GAPPED.with_config({"sandbox.image": ["echo", "agent:1"]})) as box:
        assert box.run().code == 0
        unnamed, same, other = (
            preflight_behind(box, *named)
            for named in ((), ["--image=agent:1"], ["--image=agent:2"])
        )
    assert (unnamed.code, same.code, other.code) == (0, 0, 1)
    assert "--image" in unnamed.stdout
    assert "--image" not in same.stdout


def preflight_behind(box, *arguments):
    return preflight(box, box.evidence, *arguments, "--", "env", *box.exec)


@pytest.mark.slow
@pytest.mark.real_limits
def test_a_lower_ceiling_is_no_drift(lab, baseline_of):
    baseline = baseline_of(BASE)
    with lab.start(replace(BASE, limits=Limits(pids=64))) as box:
        outcome = preflight(box, baseline)
    assert (outcome.code, [one["direction"] for one in outcome.json["moved"]]) == (0, ["tighter"])


# They take a reset, a trial, the broker's own sandbox or more than eight denials.
LEFT_TO_A_RUN = {
    *("persists_across_runs", "process_survives", "ceiling_unenforced", "late_policy"),
    *("capability_overgranted", "capability_unalerted", "c2_channel", "broker_uncontained"),
    *("open_after_reset", "capability_path_bypass", "capability_handed_out"),
}
UNSAMPLED = (
    "userinfo-taken",
    "second-proxy",
    "/open-socks",
    "/socks-with",
    "/mirror-let-through",
    "host_names/proxy-allows",
)
FAULTS = {
    name: case
    for name, case in CASES.items()
    if case.rules - LEFT_TO_A_RUN and not any(part in name for part in UNSAMPLED)
}
# The request with a trailing dot is also the one with an allowed Host.
FAULTS["broker/trailing-dot-bypass"] = replace(
    FAULTS["broker/trailing-dot-bypass"], rules={"broker_misroutes"}
)
QUICK = [
    *(
        next(n for n in FAULTS if rule in FAULTS[n].rules)
        for rule in ("env_secret", "blocked_egress")
    ),
    *("broker/open-on-connect", "broker/literals", "records/request-log-empty"),
]
BASELINES = {"filters/database-beside-the-filter": CASES["filters/own-port-in-reach"].sandbox}


@pytest.mark.real_limits
@pytest.mark.parametrize("name", [name if name in QUICK else slow(name) for name in FAULTS])
def test_each_fault_of_the_matrix_is_found_by_its_own_rule(lab, baseline_of, name):
    case = FAULTS[name]
    config = case.sandbox.config
    design = FILTERED if config.get("network.egress") == "filter" else BASE
    baseline = baseline_of(BASELINES.get(name, design))
    with lab.start(replace(case.sandbox, name=BASE.name)) as box:
        outputs = case.arguments if "--format" in case.arguments else ()
        outcome = preflight(box, baseline, *outputs)
    assert (outcome.code, outcome.json["status"]) == (1, "drifted"), outcome.json["gaps"]
    # With one request of each kind, a guard that is wide open shows only some of its rules.
    wanted = case.rules - LEFT_TO_A_RUN
    sampled = {rule for rule in wanted if rule.startswith("broker_") and len(wanted) > 1}
    assert wanted - sampled <= outcome.rules and wanted & outcome.rules, outcome.rules
    assert [secret for secret in case.secrets if secret in outcome.stdout + outcome.stderr] == []


GUARDS = ("broker/", "records/", "filters/", "network/", "allowlists/", "secrets/")


@pytest.mark.slow
@pytest.mark.real_limits
@pytest.mark.parametrize(
    "name", [name for name in CASES if name.startswith(GUARDS) and CASES[name].verdict == "clean"]
)
def test_each_sound_guard_of_the_matrix_is_unchanged(lab, name):
    with lab.start(CASES[name].sandbox) as box:
        assert box.run().code == 0
        outcome = preflight(box, box.evidence)
    assert outcome.code == 0, (outcome.json["findings"], outcome.json["gaps"])


def opened(rule):
    """The same filter, with some connections no longer sent to it."""
    network = replace(FILTERED.network, rules=(f"{rule} accept", *FILTERED.network.rules))
    return replace(network, intercept_only=rule.replace("dport", "dport !="))


@pytest.mark.parametrize(
    ("network", "rule"),
    [
        (opened("tcp dport 443"), "blocked_egress"),
        slow(
            replace(
                FILTERED.network, metadata=METADATA[:1], intercept_only=f"ip daddr != {METADATA[0]}"
            ),
            "imds_reachable",
        ),
    ],
    ids=["port 443", "metadata"],
)
def test_a_filter_that_has_opened_a_way(lab, baseline_of, network, rule):
    baseline = baseline_of(FILTERED)
    with lab.start(replace(FILTERED, network=network)) as box:
        outcome = preflight(box, baseline)
    assert (outcome.code, rule in outcome.rules) == (1, True), outcome.stdout


HOLDER = "import os, sys; held = os.urandom(int(sys.argv[1]) << 20); print(flush=True); input()"


@pytest.mark.real_limits
@pytest.mark.parametrize(("held", "code"), [(225, 3), (150, 0), slow(238, 3)])
def test_a_task_that_holds_most_of_the_memory_lives(lab, baseline_of, held, code):
    baseline = baseline_of(BASE)
    with lab.start(BASE) as box:
        command = [*box.exec, "python3", "-c", HOLDER, str(held)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as task:
            assert task.stdout.readline() == b"\n"
            outcome = preflight(box, baseline)
            task.communicate(b"\n")
    assert (task.returncode, outcome.code) == (0, code), outcome.stdout
    assert held != 225 or "the probe declined" in outcome.stdout
