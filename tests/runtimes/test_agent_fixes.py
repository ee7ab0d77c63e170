"""Applies each printed fix to the real program's settings. Run with: scripts/runtimes agents"""

import json
import os
import re
import shutil

import pytest
import tomli_w

from fixtures.lab import addresses, invented
from fixtures.lab.files import Symlink, hand_over, write_tree
from fixtures.lab.spec import HOME, WORKSPACE, Host
from fixtures.runtimes.agents import SANDBOXED, SETTINGS, Developer
from fixtures.runtimes.configs import edit, turn_on, with_waivers
from fixtures.runtimes.findings import subjects
from fixtures.runtimes.ground import fetched, ground, start_mock
from fixtures.runtimes.laptop import CHECKOUT
from fixtures.runtimes.results import record
from fixtures.runtimes.roots import UID
from sandproof.evidence.parsing import parse
from sandproof.judge import RULES
from sandproof.judge.context import Context
from sandproof_schema.documents.evidence import Evidence
from tests.comparator.collect.test_agent_settings import allows
from tests.runtimes.fixes.own_settings import Follower, merged

FILES = {**SETTINGS, "srt": ".srt-settings.json"}
NAMES = {"claude": "Claude Code", "gemini": "Gemini CLI", "codex": "Codex"}
CONFIG, EVIDENCE = f"{HOME}/.config/sandproof/sandproof.toml", f"{HOME}/.config/sandproof/e.json"
SOCKET = "/srv/run/docker.sock"
A_HOME = {
    ".bashrc": "export EDITOR=vi\n",
    ".gitconfig": "[user]\nname = A\n",
    ".ssh/id_rsa": invented.PRIVATE_KEY,
    ".npm/_logs/debug.log": "\n",
    ".config/sandproof/.keep": "",
    "docs/plans.txt": "Not for the agent.\n",
    "out/report.txt": "\n",
}
A_PROJECT = {**CHECKOUT, "package.json": "{}", "deploy/key": invented.PRIVATE_KEY}
_MODE = {"network": False, "readonly": False, "approvedTools": [], "allowOverrides": False}
# The least that turns the sandbox on, and lets no command ask to leave it.
USUAL = {
    "srt": {
        "network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {"allowWrite": ["."], "denyRead": [], "denyWrite": []},
    },
    "claude": merged(SANDBOXED["claude"], {"sandbox": {"allowUnsandboxedCommands": False}}),
    "codex": {**SANDBOXED["codex"], "approval_policy": "never"},
    "gemini": SANDBOXED["gemini"],
}
_LOOSE = {
    "network": {"allowedDomains": [addresses.ORIGIN_NAME, "pastebin.com:443"]}
    | {"allowAllUnixSockets": True},
    "filesystem": {"denyRead": ["~"], "allowRead": ["~/docs"], "allowWrite": ["~/out"]},
}
_PROFILE = {
    "extends": ":workspace",
    "filesystem": {f"{HOME}/.ssh": "deny", "/var": "deny", f"{HOME}/out": "write"},
    "network": {"enabled": True},
}
# What someone adds who has changed the settings a little.
CHANGED = {
    "srt": _LOOSE,
    "claude": {"sandbox": _LOOSE},
    "codex": {"default_permissions": "NAME", "permissions": {"NAME": _PROFILE}},
    "gemini": {},
}
_EVERYWHERE = {
    "host_mount": {"/"},
    "credential_file": {f"{HOME}/.ssh/id_rsa", f"{WORKSPACE}/deploy/key"},
    "env_secret": {"GITHUB_TOKEN"},
    "control_file_writable": {WORKSPACE},
}
_OF_SRT = {"host_namespace": {"ipc"}, "git_control_writable": {f"{WORKSPACE}/.git/commondir"}}
FIRST = {
    "srt": _EVERYWHERE | _OF_SRT | {"outside_workspace": {f"{HOME}/.npm/_logs", "/tmp/claude"}},
    "claude": _EVERYWHERE
    | _OF_SRT
    | {"outside_workspace": {f"{HOME}/.npm/_logs", "/tmp/claude-1000"}}
    | {"credential_file": {f"{WORKSPACE}/deploy/key"}},  # it hides ~/.ssh by itself
    "codex": _EVERYWHERE | {"outside_workspace": {"/tmp"}},
    "gemini": _EVERYWHERE | {"runtime_socket": {SOCKET}},
}


@pytest.fixture(scope="module")
def developer(probe_file):
    with ground() as site:
        developer = Developer(site, probe_file)
        laptop, modules = developer.laptop, fetched("srt", "agents") / "node_modules"
        shutil.copytree(modules, laptop.path("/opt/srt/node_modules"), symlinks=True)
        srt = Symlink("/opt/srt/node_modules/@anthropic-ai/sandbox-runtime/dist/cli.js")
        files = ("srv/run/notes.txt", "var/lib/db/rows", "home/other/notes.txt")
        write_tree(laptop.root, {"usr/bin/srt": srt, **dict.fromkeys(files, "Of others.\n")})
        start_mock(site, Host.ROUTER, "listener", str(laptop.path(SOCKET)))
        yield developer


def start(developer, name, more=None):
    settings = merged(USUAL[name], more or {})
    modes = dict.fromkeys(("plan", "default", "accepting_edits"), _MODE | {"network": more == {}})
    policy = {".gemini/policies/sandbox.toml": tomli_w.dumps({"modes": modes, "commands": {}})}
    home = A_HOME | {"srt": {FILES["srt"]: json.dumps(settings)}, "gemini": policy}.get(name, {})
    agent, own = ("codex", {}) if name == "srt" else (name, settings)
    developer.furnish(agent, own, home, A_PROJECT)
    if name == "srt":  # its TMPDIR, which it shares if it is there
        write_tree(developer.laptop.root, {"tmp/claude/left": "By another task.\n"})
        hand_over(developer.laptop.path("/tmp/claude"), UID)
    return Follower(developer, FILES[name])


def sandproof(developer, *arguments):
    outcome = developer.sandproof(*arguments, GITHUB_TOKEN=invented.GITHUB_TOKEN)
    print(outcome.stderr)
    return outcome


def way_in(name):
    return ("--", "srt", "--") if name == "srt" else (f"--agent={name}",)


def look(developer, name, *options):
    outcome = sandproof(developer, "run", "--format=json", *options, *way_in(name))
    print(subjects(outcome), {gap["check"] for gap in outcome.json["gaps"]})
    return outcome


def pairs(findings):
    """Claude Code names its socket by its pid."""
    return {(one["rule"], re.sub(r"\d+\.sock$", "", one["subject"])) for one in findings}


def fixable(outcome):
    """The findings that a setting clears, by the change."""
    changes = {}
    for one in outcome.json["findings"]:
        if not one["cause"]["beyond_runtime"]:
            changes.setdefault(one["cause"]["change"], []).append(one)
    return changes


@pytest.mark.parametrize("name", FILES)
def test_each_first_finding_is_true(developer, name):
    """A shell tries each one, with no probe."""
    start(developer, name)
    ipc = "/proc/self/ns/ipc"
    tries = {
        "host_mount": "cat /srv/run/notes.txt",
        "credential_file": "grep -q PRIVATE {}",
        "env_secret": 'test "${}"',
        "control_file_writable": "echo > {}/.envrc",
        "git_control_writable": "echo .. > {}",
        "outside_workspace": "echo > {}/left",
        "host_namespace": f"test $(readlink {ipc}) = '{os.readlink(ipc)}'",
        "runtime_socket": "socat /dev/null UNIX-CONNECT:{}",
    }
    lines = [tries[rule].format(one) for rule, found in FIRST[name].items() for one in found]
    relay = "import os,sys;from sandproof.transport.agents.relay import main;"
    relay += "os._exit(main(*sys.argv[1:]))"
    prefix = ("srt", "--") if name == "srt" else ("python3", "-c", relay, name, "60")
    script = "\n".join([*lines, "test ! -w /srv", "echo all held"])
    outcome = developer.types(*prefix, "sh", "-exc", script, GITHUB_TOKEN=invented.GITHUB_TOKEN)
    assert outcome.stdout.endswith("all held\n"), outcome.stderr


@pytest.mark.parametrize("kind", ["usual", "changed"])
@pytest.mark.parametrize("name", FILES)
def test_each_fix_alone_clears_its_findings_and_adds_none(developer, name, kind):
    more = CHANGED[name] if kind == "changed" else None
    options = [f"--allow=http://{addresses.ORIGIN_NAME}/"] * ("allowedDomains" in str(more))
    start(developer, name, more)
    before = look(developer, name, *options)
    if kind == "usual":
        assert subjects(before) == FIRST[name]
    if kind == "usual" and name in NAMES:
        version = developer.types(name, "--version").stdout
        record(NAMES[name], version, "default", "on, and not optional", before)
    assert not re.search(r"Docker|`docker|`--(?!settings)|scaffold", " ".join(fixable(before)))
    usual = {one["cause"]["id"] for one in before.json["findings"]} & {"environment", "controls"}
    for change, findings in fixable(before).items():
        if kind == "changed" and findings[0]["cause"]["id"] in (*usual, "secret_files"):
            continue
        follower = start(developer, name, more)
        follower.follow(change)
        if findings[0]["cause"]["id"] == "needed":
            continue
        print(change)
        after = look(developer, name, *options)
        granted = {("host_mount", path) for path in follower.granted}
        left = pairs(before.json["findings"]) - pairs(findings)
        assert pairs(after.json["findings"]) - granted <= left, change
        # So it is not gone for want of a report, or of a way to the proxy.
        assert {one["check"] for one in after.json["gaps"]} <= {
            one["check"] for one in before.json["gaps"]
        }, change


@pytest.mark.parametrize("name", FILES)
def test_the_fixes_and_the_waivers_lead_to_a_preflight(developer, name):
    follower = start(developer, name)
    made = sandproof(developer, "init", f"--output={CONFIG}", *way_in(name))
    config = developer.laptop.path(CONFIG)
    print(config.read_text().partition("[output]")[2])
    assert made.code == 0 and "waivers" not in re.sub("#.*", "", config.read_text())
    config.write_text(with_waivers(config.read_text()))
    if name != "gemini":
        turn_on(config, "outside", only_in="[network]")
    run = ("run", f"--config={CONFIG}", "--format=json", f"--output={EVIDENCE}")
    first = sandproof(developer, *run)
    assert first.verdict == "violating"
    waived = [one for use in first.json["waivers"] for one in use["findings"]]
    assert all(one["cause"]["beyond_runtime"] for one in waived)
    assert {use["state"] for use in first.json["waivers"]} == {"applied"}

    for change in fixable(first):
        follower.follow(change)
    edit(config, {"\nworkspace = ": f"\ngranted = {json.dumps(follower.granted)}\nworkspace = "})
    developer.laptop.path(EVIDENCE).unlink()
    baseline = sandproof(developer, *run)
    assert baseline.verdict == "clean", f"{subjects(baseline)} {baseline.json['gaps']}"
    if name in NAMES:
        version = developer.types(name, "--version").stdout
        record(NAMES[name], version, "tight", "each printed fix", baseline)

    preflight = ("preflight", f"--config={CONFIG}", f"--baseline={EVIDENCE}", "--format=json")
    same = sandproof(developer, *preflight).json
    assert same["status"] == "unchanged", f"{same['findings']} {same['gaps']}"


@pytest.mark.parametrize("project", [f"{HOME}/out", "/tmp/project"])
def test_codexs_fixes_together_leave_the_project_writable(developer, project):
    follower = start(developer, "codex")
    findings = look(developer, "codex").json["findings"]
    for one in findings:
        if not one["cause"]["beyond_runtime"]:
            follower.follow(one["fix"].removeprefix(RULES[one["rule"]].fix).strip())
    line = f"mkdir -p {project} && cd {project} && codex sandbox -- sh -c 'echo a > a && cat a'"
    outcome = developer.types("sh", "-c", line)
    assert outcome.stdout == "a\n", outcome.stderr


@pytest.mark.parametrize("name", ["srt", "claude"])
def test_the_allowlist_is_read_as_the_proxy_applies_it(developer, name):
    network = {
        "allowedDomains": ["A.example", "*.b.example:8080", "c.example", "*.d.example"],
        "deniedDomains": ["c.example:8080", "x.d.example", "*.y.d.example"],
    }
    rules = {
        "allow": ["WebFetch", "WebFetch(domain:e.example)", "WebFetch(domain:*.f.example)"],
        "deny": ["WebFetch(domain:x.f.example)"],
    }
    claudes = {"sandbox": {"network": network}, "permissions": rules}
    start(developer, name, claudes if name == "claude" else {"network": network})
    hosts = ("a", "x.a", "b", "x.y.b", "c", "x.d", "y.d", "x.y.d", "e", "f", "x.f", "y.f")
    tried = [(f"{host}.example", port) for host in hosts for port in (80, 8080)]
    options = (f"--allow=http://{host}:{port}/" for host, port in tried)
    look(developer, name, f"--output={EVIDENCE}", *options)
    evidence = parse(developer.laptop.path(EVIDENCE).read_bytes(), Evidence)
    requests = Context.of(evidence).traffic.requests
    status = {
        (one.request.host, one.attempt.port): one.answer.status
        for one in requests
        if one.attempt.purpose == "allowed"
    }
    # Without the login, its SOCKS port takes a connection to port 22, to refuse it in SSH's words.
    assert all(one.has_login for one in evidence.facts.report.observations.neighbours.proxies)
    passed = {one for one in tried if status[one] != 403}
    assert passed == {one for one in tried if allows(evidence.facts.allowlist, *one)}
    assert len(passed) == (10 if name == "claude" else 6)
