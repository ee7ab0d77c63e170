from sandproof.collect.host_checks import MAX_HOST_PORTS, listening, peers_up
from sandproof.collect.hosts import Host
from sandproof_schema.documents.policy import NetworkPolicy
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.support.urls import Peer


def with_listeners(places):
    return Host(lambda _: {"value": places})


def reaching(*open_places):
    def connect(_, places, seconds):
        return {"value": ["accepted" if one in open_places else "refused" for one in places]}

    return Host(connect)


def fail(_, **__):
    return Unmeasured(unmeasured="it failed")


def test_each_port_is_listed_once():
    host = with_listeners([("0.0.0.0", 80), ("::", 80), ("::1", 22)])
    assert listening(host) == {"host_ports": [22, 80], "host_ports_left_out": 0}


def test_a_cut_is_counted():
    host = with_listeners([("::", port) for port in range(1, MAX_HOST_PORTS + 4)])
    assert listening(host)["host_ports_left_out"] == 3


def test_a_missing_list_is_not_an_empty_one():
    unlisted = {"host_ports": [], "host_ports_left_out": None}
    assert listening(with_listeners(None)) == listening(Host(fail)) == unlisted


def test_a_watcher_elsewhere_does_not_hide_this_machines_ports():
    here, there = with_listeners([("127.0.0.1", 15432)]), with_listeners([("::", 22)])
    assert listening(here, there) == {"host_ports": [22, 15432], "host_ports_left_out": 0}
    assert listening(here, with_listeners(None))["host_ports_left_out"] is None


def test_a_peer_is_up_if_any_host_can_connect():
    network = NetworkPolicy(peers=["192.0.2.3", "192.0.2.4:81", "192.0.2.4:82", "192.0.2.5"])
    hosts = reaching(("192.0.2.3", 5432)), Host(fail), reaching(("192.0.2.4", 81))
    assert peers_up(hosts, network) == [
        Peer(address="192.0.2.3"),
        Peer(address="192.0.2.4", port=81),
    ]
