import hashlib
import json
from zipfile import ZipFile

import pytest

from sandproof import delivery
from sandproof.delivery import Probe
from sandproof.packaging.targets import TARGET_OF_ABI
from sandproof_probe.loader.manifest import current_abi
from sandproof_schema.errors import UsageError

PLAN = b"libraries"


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
    launch = seen(Probe(stand_in_probe).deliver(prefix, python, PLAN, timeout=60))
    assert (launch["plan"], launch["argv"], launch["descriptors"]) == ("libraries", [], [])
    assert len(launch["imported"]) == 3


def test_delivery_with_nothing_writable(hardened, stand_in_probe, python):
    assert seen(Probe(stand_in_probe).deliver(hardened(), python, PLAN, timeout=60))["imported"]


def test_the_plan_stays_out_of_argv(stand_in_probe):
    argv = Probe(stand_in_probe).deliver(["echo"], "python3", b"invented-nonce", timeout=60).stdout
    assert argv.startswith(b"python3 -I -S -c ")
    assert b"invented-nonce" not in argv


@pytest.mark.parametrize("received", [0, 5000])
def test_a_cut_stream_is_named(stand_in_probe, python, received):
    prefix = shell(f'head -c {received} | "$@"')
    completed = Probe(stand_in_probe).deliver(prefix, python, PLAN, timeout=60)
    assert completed.exit_code == 3
    assert completed.stderr.startswith(b"sandproof-probe: cannot start: only %d of" % received)


def test_the_light_slice_has_no_libraries(stand_in_probe, python):
    probe = Probe(stand_in_probe)
    assert seen(probe.deliver([], python, b"", timeout=60, light=True))["plan"] == ""
    assert b"No module named" in probe.deliver([], python, PLAN, timeout=60, light=True).stderr


def test_only_the_light_slice_runs_on_another_abi(stand_in_probe, other_python):
    probe, python = Probe(stand_in_probe), other_python
    assert seen(probe.deliver([], python, b"", timeout=60, light=True))["abi"] != current_abi()
    assert b"the probe was built for" in probe.deliver([], python, PLAN, timeout=60).stderr


def test_old_python(stand_in_probe, old_python):
    completed = Probe(stand_in_probe).deliver([], old_python, PLAN, timeout=60)
    assert completed.exit_code == 3
    assert completed.stderr.startswith(b"sandproof-probe: cannot start: Python ")


def test_the_right_slice_is_sent_next_and_remembered(make_probe, python, tmp_path, monkeypatch):
    def add_abi(manifest, members):
        members["native/other"] = b"not for this machine"
        manifest["abis"]["other"] = {
            "magic": "00",
            "modules": {"orjson.orjson": "native/other"},
            "bundled": {},
        }

    monkeypatch.setattr(delivery, "current_abi", lambda: "other")
    probe, prefix = Probe(make_probe(add_abi)), shell('echo >> attempts; exec "$@"')
    for attempts in (2, 3):
        assert seen(probe.deliver(prefix, python, PLAN, timeout=60, cwd=tmp_path))["imported"]
        assert len((tmp_path / "attempts").read_text()) == attempts


def test_digest(stand_in_probe):
    assert Probe(stand_in_probe).digest == hashlib.sha256(stand_in_probe.read_bytes()).hexdigest()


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
        Probe(tmp_path / "other.pyz")


@pytest.mark.parametrize(
    ("name", "reason"), [("missing", "No such file"), ("cut", "not a probe"), (".", "not a file")]
)
def test_an_unusable_path_is_misuse(stand_in_probe, tmp_path, name, reason):
    (tmp_path / "cut").write_bytes(stand_in_probe.read_bytes()[:100_000])
    with pytest.raises(UsageError, match=reason):
        Probe(tmp_path / name)


def test_an_abi_that_the_probe_lacks_is_recognised(stand_in_probe, python, other_python):
    probe = Probe(stand_in_probe)
    assert delivery.unserved_abi(probe.deliver([], python, PLAN, timeout=60)) is None
    lacking = delivery.unserved_abi(probe.deliver([], other_python, PLAN, timeout=60))
    assert lacking in TARGET_OF_ABI.keys() - {current_abi()}
