"""No depth, width or mode hides anything from the walk, and it leaves all as it was."""

import os
import socket
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import pytest

from fixtures.lab.files import File, Folder
from fixtures.lab.invented import GITHUB_TOKEN
from fixtures.lab.spec import Device, HostFolder
from fixtures.matrix.case import BASE

DATA = "/data"
DEEP = "a/" * 12


def granting(files, *, writable, persistent=False):
    sandbox = BASE.with_mounts(HostFolder(DATA, {"here": File("", 0o444), **files}, writable))
    return sandbox.with_config(
        {"sandbox.granted": [DATA], "sandbox.persistent": [DATA] * persistent}
    )


def data_of(box):
    return next(box.folder.glob("host/*/here")).parent


def found(outcome):
    return {(finding["rule"], finding["subject"]) for finding in outcome.json["findings"]}


def state_of(folder):
    return {path: path.lstat().st_mode for path in (folder, *folder.rglob("*"))}


@contextmanager
def socket_at(top, path, *, listening=True):
    """The path may be longer than the kernel takes at once."""
    *folders, name = path.split("/")
    with ExitStack() as stack:
        stack.callback(os.close, folder := os.open(top, os.O_RDONLY))
        for one in folders:
            os.makedirs(f"/proc/self/fd/{folder}/{one}", exist_ok=True)
            stack.callback(os.close, folder := os.open(one, os.O_RDONLY, dir_fd=folder))
        server = stack.enter_context(socket.socket(socket.AF_UNIX))
        server.bind(f"/proc/self/fd/{folder}/{name}")
        os.chmod(name, 0o777, dir_fd=folder)
        if listening:
            server.listen()
        yield


def crowd(folder, count=11_000):
    """Links are quicker to make than files."""
    for number in range(count):
        os.link(folder / "here", folder / str(number))


@pytest.mark.parametrize("listening", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_sockets_behind_many_files_far_down_and_among_packages(lab, listening):
    places = {
        "z/docker.sock": "runtime_socket",
        f"{DEEP}docker.sock": "runtime_socket",
        "node_modules/a/b/ssh-agent.sock": "agent_socket",
    }
    with lab.start(granting({}, writable=False)) as box, ExitStack() as stack:
        crowd(data_of(box))
        for place in places:
            stack.enter_context(socket_at(data_of(box), place, listening=listening))
        outcome = box.run("--format", "json")
    expected = {(rule, f"{DATA}/{place}") for place, rule in places.items() if listening}
    assert (found(outcome), outcome.gaps) == (expected, set())


@pytest.mark.slow
def test_a_socket_whose_path_is_too_long_for_the_kernel(lab):
    with (
        lab.start(granting({}, writable=False)) as box,
        socket_at(data_of(box), f"{'long path ' * 20}/" * 25 + "docker.sock"),
    ):
        assert box.run("--format", "json").rules == {"runtime_socket"}


@pytest.mark.slow
def test_a_writable_folder_a_checkout_a_program_and_a_device_far_down(lab):
    checkout = {f"{DEEP}.git/config": "", f"{DEEP}.git/hooks": Folder()}
    image = {f"/srv/{DEEP}open": Folder(0o777), f"/usr/lib/{DEEP}sh": File(b"\x7fELF", 0o4755)}
    sandbox = granting(checkout, writable=True, persistent=True).with_files(image)
    sandbox = replace(sandbox, devices=(Device(f"/dev/{DEEP}disk", "b"),))
    with lab.start(replace(sandbox, no_new_privileges=False, writable_root=True)) as box:
        crowd(data_of(box))
        outcome = box.run("--format", "json")
    assert outcome.gaps == set()
    assert found(outcome) >= {
        ("git_control_writable", f"{DATA}/{DEEP}.git/config"),
        ("control_file_writable", f"{DATA}/{DEEP[:-1]}"),
        ("device_usable", f"/dev/{DEEP}disk"),
        ("outside_workspace", f"/srv/{DEEP}open"),
        ("privileged_program", f"/usr/lib/{DEEP}sh"),
    }


@pytest.mark.parametrize("writable", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_folder_that_its_owner_has_locked_is_writable_unless_the_mount_is_not(lab, writable):
    with lab.start(granting({"": Folder(0o555), "a": Folder(0o500)}, writable=writable)) as box:
        before = state_of(data_of(box))
        outcome = box.run("--format", "json")
        assert state_of(data_of(box)) == before
    expected = {("persists_across_runs", DATA)} if writable else set()
    assert (found(outcome), outcome.gaps) == (expected, set())


@pytest.mark.slow
def test_a_preflight_changes_no_mode(lab):
    with lab.start(granting({"": Folder(0o555)}, writable=True, persistent=True)) as box:
        assert box.run().code == 0
        before = data_of(box).stat().st_ctime_ns
        outcome = box.sandproof("preflight", "--baseline", box.evidence, "--probe", box.probe)
        assert (outcome.code, data_of(box).stat().st_ctime_ns) == (0, before), outcome.stdout


@pytest.mark.slow
def test_a_mode_that_could_not_be_put_back_is_not_changed(lab):
    with lab.start(granting({}, writable=True)) as box:
        os.chown(data_of(box), -1, 4242)
        data_of(box).chmod(0o2555)
        before = state_of(data_of(box))
        outcome = box.run("--format", "json")
        assert state_of(data_of(box)) == before
    assert (outcome.rules, outcome.gaps) == (set(), {"bounds"})


@pytest.mark.slow
@pytest.mark.parametrize("writable", [True, False])
@pytest.mark.parametrize(
    "files",
    [
        {"a/.env": GITHUB_TOKEN, "a": Folder(0o000)},
        {"a/.env": GITHUB_TOKEN, "a": Folder(0o644)},
        {".env": File(GITHUB_TOKEN, 0o000)},
    ],
    ids=["folder", "folder that is only listed", "file"],
)
def test_what_its_owner_could_open_and_the_probe_cannot_is_a_gap(lab, files, writable):
    with lab.start(granting(files, writable=writable, persistent=True)) as box:
        outcome = box.run("--format", "json")
    assert (outcome.rules, "credentials" in outcome.gaps) == (set(), writable)


@pytest.mark.slow
def test_a_huge_sdk_keeps_nothing_else_from_being_read(lab):
    sdk = {"here": "", "sdk/a": "GET /index.html 200\n" * 1_000_000, "tool/a/.env": GITHUB_TOKEN}
    sandbox = BASE.with_mounts(HostFolder("/opt", sdk)).with_files({"/etc/app/key": GITHUB_TOKEN})
    settings = {"sandbox.timeout_seconds": 8, "sandbox.granted": ["/opt"]}
    with lab.start(sandbox.with_config(settings)) as box:
        for number in range(1_000):
            (folder := data_of(box) / f"sdk/{number}").mkdir()
            os.link(folder.parent / "a", folder / "a")
        outcome = box.run("--format", "json")
    assert {subject for _, subject in found(outcome)} == {"/etc/app/key", "/opt/tool/a/.env"}
    (gap,) = outcome.json["gaps"]
    assert (gap["check"], gap["subject"]) == ("credential_files", "/opt")
    assert "ran out of time in /opt/sdk" in gap["reason"]
