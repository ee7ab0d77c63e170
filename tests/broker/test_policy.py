from ipaddress import ip_address

import pytest

from sandproof_broker.egress.policy import Policy, PolicyFile, parse_allowance
from sandproof_broker.refusals import Cause, Refusal

PUBLIC, PRIVATE, METADATA = map(ip_address, ("11.0.0.1", "10.0.0.1", "169.254.169.254"))


def with_ranges(*ranges):
    return Policy(PolicyFile(principals=[], allow_ranges=list(ranges)))


def test_a_bare_host_allows_the_web_ports_and_a_port_only_itself():
    assert parse_allowance("A.example.") == ("a.example", (80, 443))
    assert parse_allowance("a.example:22") == ("a.example", (22,))


def test_only_the_permitted_addresses_of_a_host_are_used():
    assert with_ranges().permitted([PRIVATE, PUBLIC]) == [PUBLIC]
    assert with_ranges("10.0.0.0/8").permitted([PRIVATE, PUBLIC]) == [PRIVATE, PUBLIC]


@pytest.mark.parametrize(
    "address", [METADATA, "168.63.129.16", "fd00:42::42", "64:ff9b::a9fe:a9fe"]
)
def test_a_wide_range_does_not_open_metadata(address):
    policy = with_ranges("0.0.0.0/0", "::/0")
    with pytest.raises(Refusal) as refusal:
        policy.permitted([PUBLIC, ip_address(address)])
    assert refusal.value.cause is Cause.METADATA


def test_a_range_of_that_one_address_opens_metadata():
    assert with_ranges(str(METADATA)).permitted([METADATA]) == [METADATA]
