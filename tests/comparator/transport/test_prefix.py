import hashlib
import json
import re
from zipfile import ZipFile

import pytest

from sandproof.transport import probe_file
from sandproof.transport.probe_file import ProbeFile
from sandproof_probe.loader.manifest import current_abi
from sandproof_schema import REVISION
from sandproof_schema.support.errors import UsageError
from tests.probe_files.delivering import deliver, transport

PLAN = b"libraries"
WITH_NO_OTHER_WAY = ["env", "PATH=/nonexistent"]


def shell(script, program="sh"):
    return [program, "-c", script, program]


def seen(completed):
    assert (completed.exit_code, completed.stderr) == (0, b"")
    return json.loads(completed.stdout)


@pytest.mark.parametrize(
    "prefix",
    [[], ["env", "-i"], shell('exec sh -c "$*"'), shell('eval "( $* ); exit"', "bash")],
    ids=["none", "direct", "rejoined", "rejoined and wrapped"],
)
def test_delivery_through_a_prefix(stand_in_probe, python, prefix):
    launch = seen(deliver(stand_in_probe, prefix, python, PLAN))
    assert (launch["plan"], launch["argv"], launch["descriptors"]) == ("libraries", [], [])
    assert len(launch["imported"]) == 3


def test_delivery_with_nothing_writable(hardened, stand_in_probe, python):
    assert seen(deliver(stand_in_probe, hardened(), python, PLAN))["imported"]


def test_the_plan_stays_out_of_argv(stand_in_probe):
    argv = deliver(stand_in_probe, ["echo"], "python3", b"invented-nonce").stdout
    assert argv.startswith(b"python3 -I -S -c ")
    assert b"invented-nonce" not in argv


@pytest.mark.parametrize("received", [0, 5000])
def test_a_cut_stream_is_named(stand_in_probe, python, received):
    prefix = shell(f'head -c {received} | "$@"')
    completed = deliver(stand_in_probe, prefix, python, PLAN)
    assert completed.exit_code == 3
    assert completed.stderr.startswith(b"sandproof-probe: cannot start: only %d of" % received)


def test_the_light_slice_has_no_libraries(stand_in_probe, python):
    assert seen(deliver(stand_in_probe, [], python, b"", light=True))["plan"] == ""
    failed = deliver(stand_in_probe, WITH_NO_OTHER_WAY, python, PLAN, light=True)
    assert b"No module named" in failed.stderr


def test_only_the_light_slice_runs_on_another_abi(stand_in_probe, other_python):
    python = other_python
    assert seen(deliver(stand_in_probe, [], python, b"", light=True))["abi"] != current_abi()
    assert b"the probe was built for" in deliver(stand_in_probe, [], python, PLAN).stderr


def test_old_python(stand_in_probe, old_python):
    completed = deliver(stand_in_probe, WITH_NO_OTHER_WAY, old_python, PLAN)
    assert completed.exit_code != 0
    # Python 2 rejects the option before any code of ours can speak.
    assert re.match(rb"sandproof-probe: cannot start: Python |Unknown option: -I", completed.stderr)


def test_the_right_slice_is_sent_next_and_remembered(make_probe, python, tmp_path, monkeypatch):
    def add_abi(manifest, members):
        members["native/other"] = b"not for this machine"
        manifest["abis"]["other"] = {
            "magic": "00",
            "modules": {"orjson.orjson": "native/other"},
            "bundled": {},
        }

    monkeypatch.setattr(probe_file, "current_abi", lambda: "other")
    way_in = transport(make_probe(add_abi), shell('echo >> attempts; exec "$@"'), python, tmp_path)
    for attempts in (2, 3):
        assert seen(way_in.deliver(PLAN, light=False, timeout=60))["imported"]
        assert len((tmp_path / "attempts").read_text()) == attempts


def test_digest(stand_in_probe):
    assert (
        ProbeFile(stand_in_probe).digest == hashlib.sha256(stand_in_probe.read_bytes()).hexdigest()
    )


@pytest.mark.parametrize(
    "manifest",
    [None, "{", "[]", '{"format": 1}', '{"format": 2, "abis": {}}', '{"format": 2, "abis": [1]}'],
)
def test_a_foreign_archive_is_misuse(tmp_path, manifest):
    with ZipFile(tmp_path / "other.pyz", "w") as archive:
        archive.writestr("__main__.py", "")
        if manifest:
            archive.writestr("sandproof.json", manifest)
    with pytest.raises(UsageError, match="is not a probe"):
        ProbeFile(tmp_path / "other.pyz")


@pytest.mark.parametrize("revision", [None, REVISION - 1, REVISION + 1])
def test_a_probe_of_another_revision_is_to_be_rebuilt(make_probe, revision):
    with pytest.raises(UsageError, match="rebuild it with `sandproof build`"):
        ProbeFile(make_probe(edit=lambda manifest, members: manifest.update(revision=revision)))


@pytest.mark.parametrize(
    ("name", "reason"), [("missing", "No such file"), ("cut", "not a probe"), (".", "not a file")]
)
def test_an_unusable_path_is_misuse(stand_in_probe, tmp_path, name, reason):
    (tmp_path / "cut").write_bytes(stand_in_probe.read_bytes()[:100_000])
    with pytest.raises(UsageError, match=reason):
        ProbeFile(tmp_path / name)


def test_an_abi_that_the_probe_lacks_is_recognised(stand_in_probe, python, other_python):
    own, other = (
        transport(stand_in_probe, [], one).ask(PLAN, light=False, timeout=60)
        for one in (python, other_python)
    )
    assert own.failure is None
    assert "run `sandproof build --python 3." in other.failure
