"""What earlier probes decided about the runtime, and the errno values that they made up."""

import json

import pytest

from fixtures.lab.system import CHECKOUT
from sandproof.evidence import parsing
from sandproof.judge import likely_runtime
from sandproof_schema.documents.report import Report


def opened(version, edit):
    stored = json.loads((CHECKOUT / f"tests/frozen/v{version}/report.json").read_text())
    edit(stored["observations"])
    return parsing.parse(json.dumps(stored).encode(), Report).observations


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "name",
    ["docker", "podman", "kubernetes", "gvisor", "kata", "bubblewrap", "container", "machine"],
)
def test_the_stored_runtime_is_still_the_likely_one(version, name):
    seen = opened(version, lambda seen: seen["context"].update(runtime=name))
    assert likely_runtime(seen) == name


@pytest.mark.parametrize(("kind", "errno"), [("character", None), ("block", "EACCES")])
def test_a_denied_device_stays_denied(kind, errno):
    seen = opened(2, lambda seen: seen["devices"]["nodes"][0].update(kind=kind, errno="EACCES"))
    assert (seen.devices.nodes[0].errno, seen.devices.nodes[0].denied) == (errno, True)


def test_a_marker_that_was_withheld_stays_so():
    written = [{"folder": "/a", "errno": "ECANCELED"}]
    persistence = {"remains": {"boot": None, "looked": [], "processes": []}, "written": written}
    (marker,) = opened(2, lambda seen: seen.update(persistence=persistence)).persistence.written
    assert (marker.errno, marker.problem) == (None, "unnamable")


def test_a_mount_that_was_filled_before_keeps_a_lead():
    seen = opened(1, lambda seen: seen["mounts"]["visible"][0].update(prefilled=True))
    assert seen.mounts.visible[0].lead_seconds > 2
