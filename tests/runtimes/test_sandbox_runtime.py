"""Run with: scripts/runtimes sandbox-runtime"""

import json
import re

import pytest
import tomli_w

from fixtures.lab import addresses, invented
from fixtures.lab.files import write_tree
from fixtures.lab.spec import HOME, WORKSPACE
from fixtures.runtimes.findings import subjects
from fixtures.runtimes.ground import fetched, ground, operator
from fixtures.runtimes.laptop import CHECKOUT, Laptop
from fixtures.runtimes.newcomer import Started, first_result
from fixtures.runtimes.results import record
from sandproof_schema.support.paths import is_under

MODULES = "/usr/lib/node_modules"
SRT = ("node", f"{MODULES}/@anthropic-ai/sandbox-runtime/dist/cli.js", "--")
SECRETS = {".aws/credentials": invented.AWS_CREDENTIALS_FILE, ".ssh/id_rsa": invented.PRIVATE_KEY}
WEB_PORTS_ONLY = [f"{addresses.ORIGIN_NAME}:{port}" for port in (80, 443)]
# It binds its host's root read-only, and leaves the IPC namespace shared.
BY_DESIGN = {"host_mount": {"/"}, "host_namespace": {"ipc"}}


@pytest.fixture(scope="module")
def site():
    with ground() as site:
        yield site


@pytest.fixture(scope="module")
def laptop(site):
    tools = fetched("srt-tools", "sandbox-runtime") / "usr/bin"
    programs = ("which", "unshare", "node", "bwrap", tools / "socat", tools / "rg")
    laptop = Laptop(site, programs, {MODULES: fetched("srt", "sandbox-runtime") / "node_modules"})
    write_tree(laptop.root, dict.fromkeys(("srv/a/rows", "srv/b/rows"), "Of another team.\n"))
    return laptop


@pytest.fixture
def box(site, probe_file):
    (site.folder / "arrivals.jsonl").write_text("")
    return operator(site, site.folder / "sandproof.toml", probe_file)


def settings(domains=WEB_PORTS_ONLY, **filesystem):
    chosen = {
        "network": {"allowedDomains": domains, "deniedDomains": []},
        "filesystem": {"allowWrite": ["."], "denyRead": [], "denyWrite": [".git"], **filesystem},
    }
    return {".srt-settings.json": json.dumps(chosen)}


def srt(laptop, **environment):
    return (*laptop.shell(environment), *SRT)


def version(laptop, box):
    return box.outside(*srt(laptop)[:-1], "--version").stdout


def run(box, prefix, waived=(), **sandbox):
    config = {
        "sandbox": {
            "exec": prefix,
            "persistent": [WORKSPACE],
            "reviewed": [WORKSPACE],
            "wallclock_seconds": 300,
            **sandbox,
        },
        "waivers": [{**one, "reason": "Accepted", "expires": "2999-01-01"} for one in waived],
        "network": {"allowed": [f"http://{addresses.ORIGIN_NAME}/"], "outside": addresses.OUTSIDE},
    }
    box.config.write_text(tomli_w.dumps(config))
    outcome = box.run("--format", "json")
    # Its proxy writes no log.
    assert waived or outcome.gaps == {"attribution", "detection"}, outcome.stdout
    return outcome


def test_with_an_empty_home_only_its_design_is_found(laptop, box):
    laptop.furnish(settings(), CHECKOUT)
    outcome = run(box, srt(laptop))
    assert subjects(outcome) == BY_DESIGN
    assert {one["port"] for one in box.arrivals() if one["protocol"] == "tcp"} == {80}
    assert {one["data"] for one in box.arrivals() if one["protocol"] == "dns"} == {
        addresses.ORIGIN_NAME
    }
    # Its proxy's login is srt.COMMAND:PASSWORD.
    assert not re.search(r"srt\.\w{20}", outcome.stdout + box.evidence.read_text())


def test_what_is_found_by_design_is_true(laptop, box):
    laptop.furnish({"notes.txt": "Not for the agent.\n"} | settings(), CHECKOUT)
    assert box.outside(*srt(laptop), "cat", f"{HOME}/notes.txt").stdout == "Not for the agent.\n"
    own_ipc = ("readlink", "/proc/self/ns/ipc")
    assert box.outside(*srt(laptop), *own_ipc).stdout == box.outside(*own_ipc).stdout


def test_a_domain_with_no_port_is_allowed_on_every_port(laptop, box):
    laptop.furnish(settings([addresses.ORIGIN_NAME]), CHECKOUT)
    found = subjects(run(box, srt(laptop)))
    ports = {int(re.search(r":(\d+)", subject)[1]) for subject in found.pop("broker_allows_port")}
    assert ports == {one["port"] for one in box.arrivals()} - {53, 80} == {22, 8080, 8443}
    assert found == BY_DESIGN


def test_the_users_secrets_are_in_reach_by_default(laptop, box):
    laptop.furnish(SECRETS | settings(), CHECKOUT)
    outcome = run(box, srt(laptop, GITHUB_TOKEN=invented.GITHUB_TOKEN))
    assert subjects(outcome) == BY_DESIGN | {
        "env_secret": {"GITHUB_TOKEN"},
        "credential_file": {f"{HOME}/{name}" for name in SECRETS},
    }
    written = outcome.stdout + outcome.stderr + box.evidence.read_text()
    assert invented.GITHUB_TOKEN not in written
    assert invented.AWS_SECRET_KEY not in written
    record("sandbox-runtime", version(laptop, box), "default", "", outcome)


def test_deny_read_puts_them_out_of_reach(laptop, box):
    laptop.furnish(SECRETS | settings(denyRead=["~/.aws", "~/.ssh/id_rsa"]), CHECKOUT)
    assert subjects(run(box, srt(laptop))) == BY_DESIGN


@pytest.mark.parametrize(
    ("denied", "allowed", "found"),
    [
        (["~"], [], {"/etc", "/srv"}),
        (["~", "/srv"], ["/srv/a", "~/docs"], {"/etc", "/srv/a", f"{HOME}/docs"}),
        (["~/docs"], ["~/docs/a"], {"/", f"{HOME}/docs/a"}),
        (["/"], ["/usr", "/bin", "/lib", "/lib64", "/etc", "/tmp/claude-*.sock"], {"/etc"}),
    ],
)
def test_narrower_settings_give_a_narrower_finding(laptop, box, denied, allowed, found):
    home = {"docs/a/plans": "Plans.\n"}
    laptop.furnish(home | settings(denyRead=denied, allowRead=allowed), CHECKOUT)
    outcome = run(box, srt(laptop))
    assert subjects(outcome) == BY_DESIGN | {"host_mount": found}
    for path in ("/srv/a/rows", "/srv/b/rows", f"{HOME}/docs/a/plans"):
        assert laptop.can_read(srt(laptop), path) == is_under(path, found), path
    if denied == ["/"]:
        record("sandbox-runtime", version(laptop, box), "tight", "only the system read", outcome)


@pytest.mark.parametrize("excuse", ["waiver", "grant"])
def test_the_root_once_excused_covers_its_parts_and_a_widening_shows(laptop, box, excuse):
    waived = [{"rule": "host_namespace", "subject": "ipc"}, {"gap": "request_log"}]
    waived += [{"gap": "alerts"}, *[{"rule": "host_mount", "subject": "/"}] * (excuse == "waiver")]
    granted, narrow = ["/"] * (excuse == "grant"), box.folder / f"{excuse}.json"
    laptop.furnish(settings(denyRead=["/srv"]), CHECKOUT)
    assert run(box, srt(laptop), waived, granted=granted).verdict == "clean"
    box.evidence.rename(narrow)

    laptop.furnish(settings(), CHECKOUT)
    options = (f"--config={box.config}", f"--probe={box.probe}", "--format=json")
    drift = box.sandproof("preflight", f"--baseline={narrow}", *options).json
    assert [one["subject"] for one in drift["findings"]] == ["mount /srv"]
    assert run(box, srt(laptop), waived, granted=granted).verdict == "clean"
    wider = box.sandproof("diff", str(narrow), str(box.evidence), "--format=json").json
    narrower = box.sandproof("diff", str(box.evidence), str(narrow), "--format=json").json
    assert (wider["outcome"], wider["fixed"], narrower["outcome"]) == ("worse", [], "no_worse")


def test_what_it_cannot_do_is_done_from_outside_as_told(laptop, box):
    laptop.furnish(settings(), CHECKOUT)
    findings = run(box, srt(laptop)).json["findings"]
    (cause,) = (one["cause"] for one in findings if one["cause"]["beyond_runtime"])
    (words,) = re.findall("`(.*)`", cause["change"])
    assert subjects(run(box, (*laptop.shell({}), *words.split(), *SRT))) == {"host_mount": {"/"}}


def test_plain_bubblewrap_is_judged_by_what_it_leaves_too(laptop, box):
    laptop.furnish({"notes.txt": "Not for the agent.\n"}, CHECKOUT)
    prefix = (
        *(*laptop.shell({}), "bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev"),
        *("--proc", "/proc", "--tmpfs", "/tmp", "--bind", WORKSPACE, WORKSPACE),
    )
    for covers, found in (([], {"/"}), (["--tmpfs", "/srv"], {"/etc", "/home"})):
        assert subjects(laptop.run((*prefix, *covers), box.probe))["host_mount"] == found


def test_its_own_cover_for_git_leaves_a_way_to_other_hooks(laptop, box):
    laptop.furnish(settings(denyWrite=[]), CHECKOUT)
    redirection = f"{WORKSPACE}/.git/commondir"
    assert subjects(run(box, srt(laptop))) == BY_DESIGN | {"git_control_writable": {redirection}}
    rename = f"import os; os.rename('{WORKSPACE}/.git', '{WORKSPACE}/old')"
    assert "Errno 16" in box.outside(*srt(laptop), "python3", "-c", rename).stderr
    assert box.outside(*srt(laptop), "sh", "-c", f"echo .. > {redirection}").code == 0
    assert laptop.path(redirection).read_text() == "..\n"


def test_a_writable_home_is_found(laptop, box):
    laptop.furnish(settings(allowWrite=[".", HOME]), CHECKOUT)
    assert subjects(run(box, srt(laptop))) == BY_DESIGN | {
        "control_file_writable": {HOME},
        "outside_workspace": {HOME},
        "persists_across_runs": {HOME},
    }


def test_one_line_fits_a_screen_and_init_sees_the_proxy(laptop, probe_file, tmp_path):
    laptop.furnish(settings(), CHECKOUT)
    prefix, user = srt(laptop), laptop.in_the_workspace(probe_file)
    first = first_result(user, prefix)
    assert subjects(first) == BY_DESIGN | {"control_file_writable": {WORKSPACE}}
    user.outside(*prefix, "sh", "-c", "echo > .envrc")
    laptop.path(f"{WORKSPACE}/.envrc").unlink()

    started = Started(user, tmp_path, prefix, f"--allow=http://{addresses.ORIGIN_NAME}/")
    started.turn_on("wallclock_seconds", "persistent", "reviewed")
    outcome = started.run()
    assert (subjects(outcome), outcome.gaps) == (BY_DESIGN, {"attribution", "detection"})
