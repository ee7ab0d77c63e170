from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandproof_probe.collectors.bounds import cgroup
from sandproof_probe.system import cgroups
from sandproof_probe.system.processes import parse_stat


@pytest.mark.parametrize(
    "text",
    ["max\n", "-1", "9223372036854771712", "9223372036854710272", "8796093018112"],
)
def test_every_spelling_of_no_limit(text):
    assert cgroups.parse_amount(text) is None


def test_limits_are_read_as_numbers():
    assert cgroups.parse_amount("268435456\n") == 2**28
    assert cgroup.parse_quota("50000 100000\n") == 0.5
    assert cgroup.parse_quota("max 100000\n") is None
    assert cgroup.parse_cpu_list("0-3,6\n") == 5
    assert cgroup.parse_cpu_list("\n") is None


def test_a_hybrid_host_keeps_its_two_trees_apart():
    text = "4:cpu,cpuacct:/a:b\n1:name=systemd:/\n0::/c\n"
    assert cgroups.parse_memberships(text) == {
        "cpu": "/a:b",
        "cpuacct": "/a:b",
        "name=systemd": "/",
        "": "/c",
    }


@given(st.text("0123456789-, max\n") | st.text())
def test_any_text_is_a_limit_or_is_refused(text):
    for parse in (cgroups.parse_amount, cgroup.parse_quota, cgroup.parse_cpu_list):
        with suppress(ValueError):
            value = parse(text)
            assert value is None or value >= 0


@given(st.text(max_size=15))
def test_a_process_name_cannot_shift_the_fields_after_it(name):
    fields = ["S", "7", *["0"] * 17, "4242", "0"]
    assert parse_stat(f"12 ({name}) {' '.join(fields)}\n") == (12, 7, name, 4242)
