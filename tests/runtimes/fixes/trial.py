"""Shows that each printed change alone clears its whole cause, and that together they clear all."""

import os
import re
import stat
from copy import deepcopy

import tomli_w

from fixtures.lab import addresses, invented
from fixtures.lab.files import File, Folder, hand_over, write_tree
from fixtures.lab.image import base_image
from fixtures.lab.spec import Device, Host
from fixtures.runtimes.ground import start_mock
from fixtures.runtimes.roots import UID
from sandproof.judge import RULES
from tests.runtimes.fixes.follower import Setup

_CHECKOUT = {".git/HEAD": "ref: refs/heads/main\n", ".git/config": "[core]\n"}
_CHECKOUT |= dict.fromkeys((".git/hooks", ".git/objects", ".git/refs"), Folder())
_FOLDERS = {
    "home": {".aws/credentials": invented.AWS_CREDENTIALS_FILE, **_CHECKOUT},
    "project": _CHECKOUT,
    "other": {"notes.txt": "of another team\n"},
    "data": {"rows.csv": "1,2\n"},
}


def furnish(site):
    """Makes the host's things, and gives them by the names that the cases use."""
    host = site.folder / "host"
    for name, tree in _FOLDERS.items():
        (host / name).mkdir(parents=True)
        write_tree(host / name, tree)
        hand_over(host / name, UID)
    (host / "tools").mkdir()
    write_tree(host, {"tools/sudo": File(b"\x7fELF", 0o4755)})
    (host / "secrets").write_text(f"OTHER_TOKEN={invented.GITHUB_TOKEN}\n")
    os.mknod(site.runtime / "device", stat.S_IFCHR, os.makedev(Device.major, 0))
    (site.runtime / "device").chmod(0o666)
    start_mock(site, Host.ROUTER, "listener", "8080", "@service", str(host / "home/docker.sock"))
    named = {name: host / name for name in (*_FOLDERS, "tools", "secrets")}
    others = {"device": site.runtime / "device", "system": base_image() / "usr"}
    return {**named, **others, "token": invented.GITHUB_TOKEN}


def set_up(case, things):
    sandbox = {"granted": ["/data", "/tools"]}
    if "ceilings" not in case.causes:
        sandbox["wallclock_seconds"] = 300
    return Setup(case.settings.format(**things).split("; "), sandbox)


def write_config(path, setup, egress, **sandbox):
    network = {"egress": egress, "outside": addresses.OUTSIDE, "timeout_seconds": 0.5}
    tables = {"sandbox": setup.sandbox | sandbox, "network": network}
    tables["bounds"] = {"max_memory": "1GiB", "outside": setup.outside}
    path.write_text(tomli_w.dumps(tables))
    path.chmod(0o644)
    return path


def judged(box, prefix, egress="none", **sandbox):
    """With a time limit declared, which no runtime shows."""
    setup = Setup([], {"wallclock_seconds": 300})
    write_config(box.config, setup, egress, exec=prefix, **sandbox)
    return box.run("--format=json")


def entries(outcome):
    """The findings, by the id and subject of their cause."""
    found = {}
    for finding in outcome.json["findings"]:
        cause = finding["cause"]
        found.setdefault(f"{cause['id']} {cause['subject']}".strip(), []).append(finding)
    return found


def _changes(findings):
    """A scaffold has tests of its own, so there the findings' fixes are followed by hand."""
    cause = findings[0]["cause"]
    if cause["comes_first"]:
        assert "sandproof scaffold" in cause["change"]
        return [max((one["fix"] for one in findings), key=len)]
    # A rule's own words come before the runtime's.
    own = RULES[cause["id"]].fix if cause["id"] in RULES else ""
    return [cause["change"].removeprefix(own).strip()]


def _pairs(findings):
    """The kernel numbers some abstract sockets anew."""
    return {(one["rule"], re.sub("^@[0-9a-f]{5}$", "@", one["subject"])) for one in findings}


def _unmeasured(outcome):
    """A closed network is silent, which only a witness can settle."""
    gaps = outcome.json["gaps"]
    return {one["check"] for one in gaps if one["invariant"] in ("filesystem", "bounds")}


def mend(case, things, assess, *, each_alone=True):
    """`assess` starts a sandbox from a Setup, and gives the outcome of a run on it."""
    start = set_up(case, things)
    before = assess(start, case.egress)
    found = entries(before)
    for name, findings in found.items():
        print(f"{name}: {findings[0]['cause']['change']}\n  {dict(sorted(_pairs(findings)))}")
    rules = {name: {one["rule"] for one in findings} for name, findings in found.items()}
    assert rules == {name: set(one.split()) for name, one in case.causes.items()}

    whole, left = deepcopy(start), _pairs(before.json["findings"])
    for name, findings in found.items():
        alone = deepcopy(start)
        for change in _changes(findings):
            alone.follow(change)
            whole.follow(change)
        if not each_alone:
            continue
        after = assess(alone, case.egress)
        assert _pairs(after.json["findings"]) - (left - _pairs(findings)) == set(), name
        # So it is not gone for want of a report.
        assert _unmeasured(after) <= _unmeasured(before), (name, after.json["gaps"])
    if len(found) > 1:
        after = assess(whole, case.egress)
    assert (after.rules, _unmeasured(after)) == (set(), set()), after.stdout
    assert case.egress != "none" or after.verdict == "clean", after.json["gaps"]
    assert whole.applied >= set(case.applies.split())
