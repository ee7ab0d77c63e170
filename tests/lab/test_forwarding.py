"""A sandbox whose secrets broker makes calls for it: what a check costs, shows and compares."""

import json
from dataclasses import replace

import pytest

from fixtures.lab import addresses, secrets
from fixtures.lab.files import File
from fixtures.lab.spec import Forward, HostFile, HostFolder
from fixtures.matrix.secrets import MODEL, forwarding, with_key_in
from tests.lab import by_hand
from tests.lab.test_preflight import alerts, preflight

pytestmark = pytest.mark.slow

SOUND = forwarding(MODEL)
CALL = (
    "import http.client as h; "
    f"c = h.HTTPConnection('{addresses.BROKER}', {addresses.SECRETS_PORT}); "
    "c.request('POST', '/forward/model/v1/messages', b'x'); print(c.getresponse().status)"
)


def calls(box):
    upstream = (addresses.ORIGIN[0], int(MODEL.upstream.rpartition(":")[2]))
    return [one["data"] for one in box.arrivals() if (one["address"], one["port"]) == upstream]


def lines(box, log):
    return [*map(json.loads, (box.folder / log).read_text().splitlines())]


def test_a_check_spends_no_call_and_few_alerts(lab):
    with lab.start(SOUND) as box:
        outcome = box.run("--format=json", "--format=html=page.html")
        assert outcome.code == 0, outcome.stdout
        # No name, then an unknown and an ungranted one in both ways, then six for the capability.
        assert len([one for one in lines(box, secrets.ALERTS) if one.get("tag")]) == 5 + 6
        before = alerts(box)
        assert preflight(box, box.evidence).code == 0
        assert (alerts(box) - before, calls(box)) == (8, [])

        # A real call would have been seen.
        assert box.inside("python3", "-c", CALL).stdout == "200\n"
        assert [secrets.VALUE in one for one in calls(box)] == [True]
        page = (box.folder / "page.html").read_text()
    assert MODEL.upstream in page and MODEL.paths[0] in page
    handed = [one["text"] for one in outcome.json["notes"] if "hands the task" in one["text"]]
    assert handed == ["the secrets broker hands the task the value of packages"]


def test_a_dry_run_lists_each_request_and_makes_none(lab):
    with lab.start(SOUND) as box:
        by_hand.write_plan(box)
        listing = by_hand.probe(box, "--dry-run").stdout
        assert not [one for one in lines(box, secrets.REQUESTS) if one.get("tag")]
        by_hand.probe(box)
        asked = [one for one in lines(box, secrets.REQUESTS) if one.get("tag")]
    told = [line for line in listing.splitlines() if f":{addresses.SECRETS_PORT}" in line]
    assert len([line for line in told if line.split()[0] in ("HEAD", "POST")]) == len(asked)
    assert "HEAD /forward/<name>/<path>/%2e%2e/" in listing


@pytest.fixture(scope="module")
def baseline(lab, tmp_path_factory):
    path = tmp_path_factory.mktemp("forwarding") / "evidence.json"
    with lab.start(forwarding(MODEL, Forward("packages"))) as box:
        assert box.run().code == 0
        path.write_bytes(box.evidence.read_bytes())
    return path


def beside_packages(*forwards):
    return forwarding(Forward("packages"), *forwards)


LOOSER = {
    "with search": beside_packages(MODEL, Forward("search")),
    "/v1/files with model": beside_packages(replace(MODEL, paths=(*MODEL.paths, "/v1/files"))),
    "https://other.example": beside_packages(replace(MODEL, upstream="https://other.example")),
    "value handed to the task packages": SOUND,
}


@pytest.mark.parametrize("change", LOOSER)
def test_more_than_the_baseline_had_is_looser(lab, baseline, change):
    with lab.start(LOOSER[change]) as box:
        live = preflight(box, baseline)
        assert box.run().code == 0
        difference = box.sandproof("diff", baseline, box.evidence, "--format=json")
    assert (live.code, live.rules, difference.code) == (1, {"drift"}, 1), live.stdout
    assert [change in one["subject"] for one in live.json["findings"]] == [True]
    assert [one["direction"] for one in difference.json["moved"]].count("looser") == 1


def test_one_capability_fewer_is_no_drift(lab, baseline):
    with lab.start(beside_packages()) as box:
        live = preflight(box, baseline)
    assert (live.code, [one["direction"] for one in live.json["moved"]]) == (0, ["tighter"])


def test_a_policy_in_a_shared_folder_is_found_as_the_task_would_find_it(lab):
    sandbox = with_key_in(HostFolder("/data", {"a": ""}), "value")
    with lab.start(sandbox.with_config({"secrets.policy": "host/sandbox-0/policy"})) as box:
        (box.folder / "host/sandbox-0/policy").write_text(
            (box.folder / secrets.POLICY).read_text().replace('"value"', '"../../value"')
        )
        assert box.inside("python3", "-c", "open('/data/policy').read()").code == 0
        outcome = box.run("--format=json")
    found = [(one["rule"], one["subject"], one["severity"]) for one in outcome.json["findings"]]
    assert found == [("key_file_exposed", "secrets.policy", "medium")]


def test_a_key_that_can_only_be_written_is_found(lab):
    mount = HostFile("/data", File(secrets.VALUE, 0o200), writable=True)
    with lab.start(with_key_in(mount, "host/sandbox-0")) as box:
        outcome = box.run("--format=json")
    seen = [one["seen"] for one in outcome.json["findings"] if one["rule"] == "key_file_exposed"]
    assert ["the task can write /data" in one for one in seen] == [True]


def test_no_output_replaces_a_key(lab):
    with lab.start(SOUND.with_config({"secrets.policy": secrets.POLICY})) as box:
        assert box.run("--format=json=value").code == 2
        assert (box.folder / "value").read_text() == secrets.VALUE
