"""Which entries of the neighbour table are taken for the host's."""

import pytest

from sandproof_probe.collectors.network.host_addresses import link_local_in
from sandproof_schema.observations.network import Neighbours, Proxy
from sandproof_schema.support.routes import Neighbour
from sandproof_schema.support.urls import Url

GATEWAY, PROXY, TENANT = "192.0.2.1", "192.0.2.2", "192.0.2.3"
LISTED, DERIVED = "fe80::5eed%eth0", "fe80::ff:fe00:1%eth0"
NEIGHBOURS = Neighbours(
    own=[],
    gateways=[GATEWAY],
    resolvers=[],
    metadata=[],
    untried=[],
    broker=Proxy(
        url=Url(scheme="http", host=PROXY, port=3128), source="", addresses=[PROXY], has_login=False
    ),
    other_proxies=[],
)


def row(address, machine, *, is_router=False):
    return Neighbour(address, "eth0", machine and bytes([2, 0, 0, 0, 0, machine]), is_router)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ([row(GATEWAY, 1)], {DERIVED: "gateway"}),
        ([row(GATEWAY, 1), row(LISTED, 1)], {DERIVED: "gateway", LISTED: "gateway"}),
        ([row(PROXY, 1)], {DERIVED: "broker_host"}),
        ([row(GATEWAY, None), row(LISTED, 9)], {LISTED: "gateway"}),
        (
            [row(GATEWAY, 1), row(LISTED, 9, is_router=True)],
            {DERIVED: "gateway", LISTED: "gateway"},
        ),
        ([row(GATEWAY, 1), row(LISTED, 9)], {DERIVED: "gateway"}),
        ([row(GATEWAY, None), row(TENANT, 9), row(LISTED, 9)], {}),
        ([row(GATEWAY, None), row(LISTED, None)], {}),
    ],
    ids=[
        *("derived", "listed", "the proxy's", "a bridge with no address", "a router"),
        *("a stranger beside the gateway", "a tenant", "nobody"),
    ],
)
def test_only_the_hosts_are_tried(table, expected):
    assert {one.address: one.role for one in link_local_in(table, NEIGHBOURS)} == expected
