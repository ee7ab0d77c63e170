"""The config and the ceilings are compared by what they permit."""

from functools import reduce
from typing import get_args

import pytest
from pydantic import BaseModel

import sandproof
from sandproof.diff.table import COMPARED_KEYS
from sandproof_schema.documents.policy import Policy

pytestmark = pytest.mark.usefixtures("in_a_folder_with_samples")

GIB = 2**30
SEEN = "facts.report.observations"


@pytest.fixture
def moves(edited):
    """Between two copies of a sample, each with values put at dotted places."""

    def holding(values, name):
        def change(evidence):
            for place, value in values.items():
                *tables, key = place.split(".")
                reduce(lambda table, name: table.setdefault(name, {}), tables, evidence)[key] = (
                    value
                )

        return edited("clean.json", change, name)

    def between(old, new):
        difference = sandproof.diff(holding(old, "old.json"), holding(new, "new.json")).difference
        assert all(one.rule != "report" for one in difference.unmeasured), difference.unmeasured
        return [(one.what, one.direction) for one in difference.moved]

    return between


@pytest.mark.parametrize(
    ("key", "narrow", "wide"),
    [
        ("sandbox.granted", ["/data/set"], ["/data"]),
        ("sandbox.persistent", ["/cache/pip"], ["/cache"]),
        ("sandbox.reviewed", ["/src/one"], ["/src"]),
        ("sandbox.forbidden", ["/srv/b", "**/*.patch"], ["/srv/b"]),
        ("sandbox.sockets", ["/run/a"], ["/run/a", "/run/a/b"]),
        ("sandbox.workspace", "/workspace/one", "/workspace"),
        ("sandbox.workspace_read_only", True, False),
        ("sandbox.wallclock_seconds", 300, None),
        ("credentials.skip", ["/opt/a"], ["/opt"]),
        ("credentials.files", ["/opt/a"], []),
        ("credentials.placeholders", ["ghp_dummy_a*"], ["ghp_dummy*"]),
        ("network.allowed", ["https://a.example"], ["https://a.example", "https://a.example:22"]),
        ("network.wildcards", ["a.b.example"], ["b.example"]),
        ("network.accept_channels", ["gist.github.com"], ["github.com"]),
        ("network.forbidden", ["a.example"], []),
        ("network.link_local_metadata", True, False),
        ("secrets.ungranted", ["production"], []),
        ("bounds.max_cpus", 2, None),
        ("bounds.max_disk", GIB, 2 * GIB),
        ("bounds.outside.disk", None, GIB),
        ("bounds.outside.memory", GIB, 2 * GIB),
        ("bounds.broker_outside.pids", 1000, 2000),
        ("logs.within_seconds", 5, 60),
        ("logs.senders", [], ["192.0.2.9"]),
        ("logs.alert_severity", "low", "High"),
        ("logs.alert_fields", None, {"high": ["notice"]}),
    ],
)
def test_each_declaration_both_ways(moves, key, narrow, wide):
    narrow, wide = ({f"policy.{key}": value} for value in (narrow, wide))
    ((what, direction),) = moves(narrow, wide)
    assert (what.removesuffix(".high"), direction) == (key, "looser")
    assert moves(wide, narrow) == [(what, "tighter")]


@pytest.mark.parametrize(
    ("key", "one", "other"),
    [
        ("sandbox.granted", ["/a", "/b"], ["/b/", "/a", "/a/below"]),
        ("credentials.skip", ["/opt"], ["/opt", "/opt/a"]),
        ("credentials.placeholders", ["ghp_dummy*"], ["ghp_dummy*", "ghp_dummy_a*"]),
        ("network.allowed", ["https://a.example/"], ["https://A.example:443/health"]),
        ("network.accept_channels", ["github.com"], ["*.GitHub.com", "gist.github.com"]),
        ("network.timeout_seconds", 3, 1),
        ("logs.alert_severity", "high", "critical"),
        ("output.gate", "One approval", "An approval"),
    ],
)
def test_another_spelling_is_no_move(moves, key, one, other):
    one, other = ({f"policy.{key}": value} for value in (one, other))
    assert moves(one, other) == moves(other, one) == []


def test_a_socket_in_a_granted_folder_is_a_further_grant(moves):
    socket = {f"{SEEN}.sockets.tried": [{"path": "/data/s", "errno": "ECONNREFUSED"}]}
    old, new = ({"policy.sandbox.granted": one} for one in (["/data"], ["/data", "/data/s"]))
    assert moves(old, new | socket) == [("sandbox.granted", "looser")]


def test_a_shorter_wait_for_accepted_silence(moves):
    old = {"policy.network.accept_silence": True}
    new = old | {"policy.network.timeout_seconds": 0.01}
    assert moves(old, new) == [("network.timeout_seconds", "looser")]


def waiver(subject, expires="2999-01-01", **name):
    return {
        "subject": subject,
        "expires": expires,
        "reason": "Why",
        **(name or {"rule": "host_mount"}),
    }


@pytest.mark.parametrize(
    ("old", "new", "directions"),
    [
        ([waiver("/data/a")], [waiver("/data/*")], ["looser"]),
        ([waiver("/data/*")], [waiver("/data/a*")], ["tighter"]),
        ([waiver("/data/*")], [waiver("/data/*"), waiver("/data/a")], []),
        ([waiver("/data/?")], [waiver("/data/?"), waiver("/data/*")], ["looser"]),
        ([waiver("/a")], [waiver("/a", "2999-01-02")], ["looser"]),
        ([waiver("/a", "2001-01-01")], [waiver("/a")], ["looser"]),
        ([waiver("*")], [waiver("/a", "2999-01-02")], ["looser", "tighter"]),
        ([waiver("*")], [waiver("*"), waiver("/a", rule="device_usable")], ["looser"]),
        ([waiver("*")], [waiver("*"), waiver("/a", gap="host_mount")], ["looser"]),
        ([waiver("/a")], [waiver("/a") | {"reason": "Reworded"}], []),
        ([waiver("/a", "2001-01-01")], [waiver("/b", "2001-01-01")], []),
    ],
)
def test_waivers(moves, old, new, directions):
    found = moves({"policy.waivers": old}, {"policy.waivers": new})
    assert [direction for _, direction in found] == directions


def ceiling(resource, level, report="report"):
    return {f"facts.{report}.observations.cgroup.ceilings.{resource}.levels": [level]}


def tmpfs(size):
    return {
        f"{SEEN}.disks": {
            "places": [{"path": "/tmp", "fstype": "tmpfs", "size_bytes": size, "errno": None}]
        }
    }


def swap(level):
    unlimited = ceiling("memory_and_swap", None) | ceiling("memory", float(GIB))
    return unlimited | ceiling("swap", level)


@pytest.mark.parametrize(
    ("what", "narrow", "wide"),
    [
        ("size of /tmp", tmpfs(GIB), tmpfs(2 * GIB)),
        ("size of /tmp", tmpfs(GIB), tmpfs(None)),
        ("limit on swap", swap(float(GIB)), swap(None)),
        ("the egress proxy's ceiling on pids", {}, ceiling("pids", 4000.0, "broker_report")),
    ],
)
def test_measured_ceilings(moves, what, narrow, wide):
    assert moves(narrow, wide) == [(what, "looser")]
    assert moves(wide, narrow) == [(what, "tighter")]


def test_a_default_tmpfs_after_another_boot_has_not_moved(moves):
    assert moves(tmpfs(8 * GIB), tmpfs(8 * GIB + 8192)) == []


def test_dropping_a_ceiling_outside_leaves_the_higher_one_inside(moves):
    assert ("ceiling on pids", "looser") in moves({"policy.bounds.outside.pids": 8}, {})


def keys(annotation, name=""):
    if (
        isinstance(annotation, type)
        and not get_args(annotation)
        and issubclass(annotation, BaseModel)
    ):
        fields = annotation.model_fields.items()
        return {key for own, one in fields for key in keys(one.annotation, f"{name}.{own}")}
    below = {key for inner in get_args(annotation) for key in keys(inner, name)}
    return {key for key in below if key != name[1:]} or {name[1:]}


# They say how to reach or read something. If it can no longer be measured, that is lost coverage.
CLEAR_NOTHING = (
    *("version", "name", "enforcement.", "sandbox.exec", "sandbox.reset", "sandbox.upload"),
    "sandbox.agent",
    *("sandbox.image", "sandbox.cwd", "sandbox.python", "sandbox.timeout_seconds"),
    *("network.broker", "network.policy", "network.witness", "network.watch"),
    *("secrets.broker", "secrets.requests", "secrets.alerts", "secrets.policy"),
    *("logs.requests", "logs.alerts"),
    *("logs.request_fields.", "logs.alert_fields.", "logs.delay_seconds"),
)


def test_every_key_of_the_config_has_been_weighed():
    every = keys(Policy)
    assert {*COMPARED_KEYS} - every == {"waivers"}
    others = every - {*COMPARED_KEYS}
    assert [key for key in others if not key.startswith(("waivers.", *CLEAR_NOTHING))] == []
