"""What the probe records of its runtime, on a made-up machine."""

import pytest

from sandproof_probe.system import traits
from sandproof_schema.support.mountinfo import MountTable

ROOT = "1 0 8:1 / / rw - ext4 /dev/vda rw\n"
HOSTNAME = "2 1 8:1 /containers/a/hostname /etc/hostname rw - ext4 /dev/vda rw\n"


@pytest.fixture
def record(monkeypatch):
    def record(mounts=ROOT, command="", environment=()):
        with monkeypatch.context() as patch:
            for reader in ("process_of", "stat_if_available"):
                patch.setattr(traits, reader, lambda *_: None)
            patch.setattr(traits, "read_text", lambda *_: command)
            patch.setattr(traits.os, "listdir", lambda _: [".dockerenv", ".x81Qp", "etc"])
            return traits.traits_of(MountTable(mounts), dict(environment))

    return record


def test_a_marker_file_alone_is_no_isolation(record):
    assert record().dotfiles == ["/.dockerenv", "/run/.dockerenv"]
    assert not record().isolated
    assert record(ROOT + HOSTNAME).isolated


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("codex-linux-sandbox\0--token\0hunter\0", ["codex-linux-sandbox"]),
        ("server --password hunter\0", []),
        ("cut-short", []),
    ],
)
def test_of_a_command_line_only_a_whole_first_word_is_kept(record, command, names):
    assert record(command=command).init == names


def test_no_value_is_kept_and_no_name_that_could_be_a_secret(record):
    mounts = ROOT + "2 1 0:9 / /a rw - fuse.rclone :s3,secret_access_key=hunter:a rw\n"
    mounts += "3 1 0:8 / /b rw - virtiofs kataShared rw\n"
    names = ("container", "KUBERNETES_PORT", "k8Xq2LmP0", "qZxWvRtYpLmNbHgF", "a" * 33)
    seen = record(mounts, environment=dict.fromkeys(names, "hunter"))
    assert seen.variables == ["KUBERNETES_PORT", "container"]
    assert seen.mount_sources == ["kataShared"]
