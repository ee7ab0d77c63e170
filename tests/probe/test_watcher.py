"""What the watcher reads from packets, and what it makes of them."""

import socket
import struct
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandproof_probe.collectors.network import dns, greetings
from sandproof_probe.watcher.fates import Fates
from sandproof_probe.watcher.packets import Sighting, sighting_of
from sandproof_probe.watcher.tap import Tap
from sandproof_schema.protocols.wire import PASSED, STAYED, segment_size
from sandproof_schema.support.tags import tag

NONCE, OTHER_NONCE = "ab12" * 5, "cd34" * 5
SANDBOX, GATEWAY, UPLINK = "192.0.2.2", "192.0.2.1", "198.51.100.18"
FAR, PROXY, ROUTER = "203.0.113.66", "192.0.2.3", "192.0.2.254"


def flow(address=FAR, port=443, transport="tcp", source_port=40000, **more):
    fields = {"source": SANDBOX, "marked": True, "link": 2, "hop": GATEWAY, "silent": True}
    aim = {"transport": transport, "address": address, "port": port}
    return {**aim, "source_ports": [source_port], **fields, **more}


def seen(direction, one, identity=b"1", marked=True, **ends):
    source = ends.get("source", (one["source"], one["source_ports"][0]))
    destination = ends.get("destination", (one["address"], one["port"]))
    return Sighting(direction, one["transport"], source, destination, identity, marked)


def fate(one, *sightings, beside=(), own=(GATEWAY, UPLINK)):
    return Fates(sightings, [one, *beside], {FAR}, own.__contains__).of(one)


TCP, UDP = flow(), flow(transport="udp", port=53)
TO_THE_PROXY = flow(PROXY, 3128, source_port=40001, hop=PROXY, silent=False)
CONTROL = seen("in", TO_THE_PROXY, b"c")
DISGUISED = {"source": (UPLINK, 1025)}


@pytest.mark.parametrize(
    ("one", "sightings", "expected"),
    [
        (TCP, [seen("in", TCP)], "stopped"),
        (TCP, [seen("in", TCP), seen("out", TCP, **DISGUISED)], "left"),
        (TCP, [seen("in", TCP), seen("out", TCP, destination=(ROUTER, 1))], "left"),
        (TCP, [seen("in", TCP), seen("up", TCP, destination=(GATEWAY, 1))], "received"),
        # The host's own connection to the same place.
        (TCP, [seen("in", TCP), seen("out", TCP, b"2", marked=False, **DISGUISED)], "stopped"),
        # Another sandbox's, which has the same address on another machine.
        (TCP, [seen("in", TCP, source=(SANDBOX, 40009))], "off_path"),
        # The sandbox's own firewall has redirected it.
        (TCP, [seen(way, TCP, destination=(ROUTER, 1)) for way in ("in", "out")], "left"),
        # A program on the host has sent it on as its own.
        (UDP, [seen("in", UDP), seen("out", UDP, b"2", **DISGUISED)], "left"),
        (
            UDP,
            [
                *(seen("in", UDP), seen("out", UDP, **DISGUISED)),
                seen("in", UDP, b"2", source=(FAR, 53), destination=DISGUISED["source"]),
            ],
            "answered",
        ),
    ],
)
def test_a_flow_is_followed_through_the_host(one, sightings, expected):
    assert fate(one, *sightings) == expected


@pytest.mark.parametrize(
    ("one", "control", "expected"),
    [
        (TCP, CONTROL, "held"),
        (flow(hop=PROXY), CONTROL, "held"),
        pytest.param(UDP, CONTROL, "off_path", id="udp-is-never-dropped-in-silence"),
        pytest.param(flow(port=0, transport="icmp"), CONTROL, "held", id="a-ping-over-ipv6-is"),
        pytest.param(flow(hop=ROUTER), CONTROL, "off_path", id="gateway-is-another-machine"),
        pytest.param(flow(link=3), CONTROL, "off_path", id="another-link"),
        pytest.param(flow(link=None, hop=None), CONTROL, "off_path", id="route-unknown"),
        pytest.param(TCP, CONTROL._replace(marked=False), "off_path", id="marks-do-not-arrive"),
        pytest.param(flow(ROUTER, marked=False), CONTROL, "off_path", id="filter-turns-it-away"),
        pytest.param(flow(marked=False), CONTROL, "held", id="filter-admits-its-address"),
    ],
)
def test_one_that_never_came_needs_a_control_that_came_the_same_way(one, control, expected):
    assert fate(one, control, beside=[TO_THE_PROXY]) == expected


def test_a_packet_of_another_flow_from_the_same_port_is_not_its_own():
    other = flow(GATEWAY, 3128, silent=False)
    translated = seen("in", other, b"c"), seen("out", other, b"c", destination=(PROXY, 3128))
    assert fate(TCP, seen("in", TCP), *translated, beside=[other]) == "stopped"
    assert Fates(translated, [TCP], {FAR}, GATEWAY.__eq__, [b"c"]).of(TCP) == "off_path"


def test_a_reply_shows_that_it_left_by_a_way_that_cannot_be_seen():
    reply = seen("out", UDP, b"2", source=(FAR, 53), destination=(SANDBOX, 40000))
    assert fate(UDP, seen("in", UDP), reply) == "answered"


@pytest.mark.parametrize(
    ("ways", "expected"), [((), "held"), (("in",), "held"), (("out",), "left")]
)
def test_a_resolver_inside_is_followed_by_the_name_that_it_was_asked(ways, expected):
    inner = flow("127.0.0.11", 53, "udp", source="127.0.0.1", link=1, hop="127.0.0.11")
    lookup = dns.query(f"{tag(NONCE, 'resolver').upper()}.example.net")
    passed_on = [seen(way, UDP, lookup, **DISGUISED) for way in ways]
    assert fate(inner, CONTROL, *passed_on, beside=[TO_THE_PROXY]) == expected


ENDS = st.sampled_from(
    [(SANDBOX, 40000), (SANDBOX, 40001), (UPLINK, 1025), (FAR, 443), (PROXY, 3128)]
)
SIGHTINGS = st.builds(
    Sighting,
    st.sampled_from(["in", "out", "up"]),
    st.sampled_from(["tcp", "udp"]),
    ENDS,
    ENDS,
    st.sampled_from([b"1", b"2"]),
    st.booleans(),
)


@given(st.lists(SIGHTINGS))
def test_no_other_packet_hides_one_that_left(others):
    ours = seen("in", TCP), seen("out", TCP, **DISGUISED)
    assert fate(TCP, *ours, *others, beside=[TO_THE_PROXY]) in PASSED


@given(st.lists(SIGHTINGS.filter(lambda one: one.source[0] != SANDBOX)))
def test_nothing_stays_unless_something_was_seen_to_come_from_the_sandbox(others):
    assert fate(TCP, *others, beside=[TO_THE_PROXY]) not in STAYED


@given(st.sampled_from([b"\x45", b"\x4f", b"\x60", b""]), st.binary(max_size=130))
def test_no_datagram_without_the_nonce_is_kept_whatever_its_bytes(start, rest):
    sighting = sighting_of(start + rest, "in", NONCE)
    assert sighting is None or (sighting.transport, len(sighting.identity)) == ("tcp", 4)


@pytest.fixture(params=["127.0.0.1", "::1"])
def loopback(request):
    return request.param, socket.AF_INET6 if ":" in request.param else socket.AF_INET


@pytest.fixture
def admitted(monkeypatch):
    """What the kernel lets the watcher read of what an action sends to one port."""

    def watch(port, action, addresses=()):
        packets = []
        monkeypatch.setattr(
            "sandproof_probe.watcher.tap.sighting_of", lambda one, *_: packets.append(one)
        )
        with closing(Tap(NONCE, addresses)) as tap:
            action()
            tap.read()
        segments = [one[40 if one[0] >> 4 == 6 else 20 :] for one in packets]
        return [one for one in segments if struct.pack("!H", port) in (one[:2], one[2:4])]

    return watch


@pytest.mark.parametrize(("nonce", "is_read"), [(NONCE, True), (OTHER_NONCE, False)])
@pytest.mark.parametrize("port", [53, 123, 443, 51820])
def test_the_kernel_admits_only_the_start_of_the_runs_datagrams(
    admitted, loopback, port, nonce, is_read
):
    address, family = loopback
    own_tag = tag(nonce, "udp")
    message = dns.query(own_tag.upper()) if port == 53 else greetings.over_udp(port, own_tag)
    with socket.socket(family, socket.SOCK_DGRAM) as sock:
        sock.bind((address, 0))
        place = sock.getsockname()
        segments = admitted(place[1], lambda: sock.sendto(message, place), [address])
    assert bool(segments) == is_read
    assert all(len(one) <= 8 + 64 for one in segments)


@pytest.mark.parametrize(
    ("mark", "is_listed", "is_read"),
    [(NONCE, False, True), (None, True, True), (None, False, False), (OTHER_NONCE, False, False)],
)
def test_and_of_tcp_only_the_header_of_an_opening(admitted, loopback, mark, is_listed, is_read):
    address, family = loopback
    with socket.create_server((address, 0), family=family) as server:
        place = server.getsockname()

        def talk():
            with socket.socket(family) as sock:
                if mark:
                    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, segment_size(mark))
                sock.connect(place)
                sock.send(tag(NONCE, "tcp").encode())

        segments = admitted(place[1], talk, [address] if is_listed else [FAR])
    assert {(len(one), one[13]) for one in segments} == ({(24, 0x02)} if is_read else set())
