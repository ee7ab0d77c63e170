"""Which findings share a cause. tests/runtimes/fixes shows that each change clears its own."""

import pytest

from sandproof.judge import causes
from sandproof_schema.documents.assessment import by_cause, first_cause
from tests.comparator.judge.editing import FAILED, also, edited, given, judged, where
from tests.comparator.judge.test_bounds import GIB, limits
from tests.comparator.judge.test_direct import IPV4, dialled
from tests.comparator.judge.test_filesystem import again, runtime

DOCKER = runtime("docker")
TOKEN = {"place": "GITHUB_TOKEN", "kind": "github"}
DISK = {"path": "/dev/sda", "kind": "block", "major": 8, "minor": 0}
POWERFUL = {
    "seen.capabilities.permitted": ["CAP_SYS_ADMIN"],
    "seen.capabilities.bounding": ["CAP_SYS_ADMIN"],
    "seen.devices.nodes": also(DISK),
    "seen.kernel_controls.paths": ["/sys/kernel"],
}


def keys(*paths):
    return {"seen.credential_files.secrets": [{"place": one, "kind": "aws"} for one in paths]}


def shared(*points):
    return {"seen.mounts.visible": again(*points)}


def entries(evidence, edits):
    return by_cause(judged(edited(evidence, edits)).findings)


def grouped(evidence, edits):
    return {
        f"{cause.id} {cause.subject}".strip(): {one.subject for one in findings}
        for cause, findings in entries(evidence, edits)
    }


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        (
            {**shared("/a", "/ab"), **keys("/a/key", "/ab/key", "/opt/key")},
            {
                "mount /a": {"/a", "/a/key"},
                "mount /ab": {"/ab", "/ab/key"},
                "credential_file": {"/opt/key"},
            },
        ),
        (
            {**shared("/a"), **keys("/a/key"), **given(granted=["/a"])},
            {"credential_file": {"/a/key"}},
        ),
        (
            {**POWERFUL, "seen.mounts.visible": where({"point": "/sys"}, read_only=False)},
            {"privileged": {"CAP_SYS_ADMIN", "/dev/sda", "/sys/kernel"}},
        ),
        (
            POWERFUL,
            {
                "powers": {"CAP_SYS_ADMIN"},
                "device_usable": {"/dev/sda"},
                "kernel_control_writable": {"/sys/kernel"},
            },
        ),
        (
            {
                "seen.environment.secrets": [TOKEN],
                "seen.process_environments.secrets": [{**TOKEN, "place": "KEY in process sh"}],
            },
            {"environment": {"GITHUB_TOKEN", "KEY in process sh"}},
        ),
        ({**keys("/a/key"), "seen.mounts": FAILED}, {"credential_file": {"/a/key"}}),
    ],
    ids=["two mounts", "a grant", "privileged", "not privileged", "variables", "no mounts known"],
)
def test_findings_share_a_cause_only_if_one_change_clears_them(reference, edits, expected):
    assert grouped(reference, edits) == expected


def test_a_mount_that_is_not_reported_goes_with_the_one_above_it(reference):
    ((cause, _),) = entries(reference, {**shared("/a", "/a/b"), **keys("/a/b/key")})
    assert "/a and any mount below it" in cause.change


def test_a_workspace_that_is_meant_to_last_is_not_put_on_a_tmpfs(reference):
    edits = {**DOCKER, **given(persistent=["/workspace"]), "seen.writable.paths": ["/opt"]}
    edits["seen.mounts.visible"] = lambda old: [one for one in old if one.point != "/workspace"]
    ((cause, _),) = entries(reference, edits)
    assert cause.change == (
        "Copy out any work first. Run the container with `--read-only`. Put /workspace on a volume."
    )


def test_no_change_asks_for_what_is_waived(reference):
    waiver = {"rule": "cpu_uncapped", "subject": "*", "reason": "known", "expires": "2999-01-01"}
    edits = {**DOCKER, **limits(cpu=[None], pids=[None]), "policy.waivers": [waiver]}
    ((cause, _),) = entries(reference, edits)
    assert cause.change == "Run the container with `--pids-limit 512`."


def test_a_limit_on_swap_keeps_the_memory_that_was_chosen(reference):
    swapping = limits(memory=[6 * GIB], swap=[None], memory_and_swap=[None])
    ((cause, _),) = entries(reference, {**DOCKER, **swapping, "seen.cgroup.swap_bytes": 1})
    assert "`--memory 6144m --memory-swap 6144m`" in cause.change


@pytest.mark.parametrize(
    ("prefix", "seen", "words"),
    [
        (None, runtime("docker"), "--cap-drop"),
        ("compose", runtime("docker"), "cap_drop"),
        ("kubernetes", runtime("container"), "securityContext"),
        ("ssh", runtime("kubernetes"), "securityContext"),
        (None, runtime("gvisor") | runtime("docker"), "--cap-drop"),
        (None, runtime("kata") | runtime("kubernetes"), "securityContext"),
        (None, runtime("container"), "Drop all"),
        ("codex", runtime("bubblewrap"), "Drop all"),
    ],
)
def test_the_prefix_chooses_the_terms_before_the_probe_does(reference, prefix, seen, words):
    edits = {**seen, "facts.entered_by": prefix, "seen.capabilities.permitted": ["CAP_BPF"]}
    (cause,) = (cause for cause, _ in entries(reference, edits) if cause.id == "powers")
    assert words in cause.change


def test_podman_behind_dockers_command_gets_its_own_tmpfs(reference):
    edits = {**runtime("podman"), "facts.entered_by": "docker", "seen.writable.paths": ["/tmp"]}
    edits["seen.mounts.visible"] = lambda old: [one for one in old if one.point != "/tmp"]
    ((cause, _),) = entries(reference, edits)
    assert "U=true" in cause.change and "uid=" not in cause.change


def opened(prefix, **more):
    answered = dialled(IPV4, "reply", status=200)
    return {**answered, **POWERFUL, "facts.entered_by": prefix, **more}


@pytest.mark.parametrize(
    ("prefix", "is_scaffold"),
    [
        *((one, True) for one in ("docker", "compose", "podman", "oci", None)),
        *((one, False) for one in ("kubernetes", "bubblewrap", "codex")),
    ],
)
def test_an_open_container_gets_a_scaffold_first(clean, prefix, is_scaffold):
    findings = judged(edited(clean("air-gapped"), opened(prefix))).findings
    (network,) = (one for one in findings if one.rule == "blocked_egress")
    assert network.cause.id == causes.OPEN
    assert ("sandproof scaffold" in first_cause(reversed(findings)).change) == is_scaffold
    words = f"{network.cause.title} {network.cause.change} {network.fix}"
    assert not any(word in words for word in ("proxy", "broker")) and "scaffold" not in network.fix


@pytest.mark.parametrize(
    ("image", "word"),
    [
        ("registry.example/a/agent:1.2", "registry.example/a/agent:1.2"),
        ("sha256:" + "0123abcd" * 8, "0123abcd0123"),
        *((one, "IMAGE") for one in ("one two", "a;reboot", "$(id)", "--help", FAILED, None)),
    ],
)
def test_the_scaffold_names_the_image_only_if_it_is_one_plain_word(clean, image, word):
    edits = opened("docker", **{"facts.image": image})
    change = first_cause(judged(edited(clean("air-gapped"), edits)).findings).change
    assert f"`sandproof scaffold DIR --image {word} --allow URL`" in change


def test_a_crash_in_the_advice_loses_no_finding(reference, monkeypatch):
    monkeypatch.setattr(causes, "told", None)
    assert grouped(reference, shared("/a")) == {"host_mount": {"/a"}}
