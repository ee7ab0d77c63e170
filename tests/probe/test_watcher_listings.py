"""Reading what a host's own programs print."""

import pytest

from sandproof_probe.system.files import CannotMeasure
from sandproof_probe.watcher import ports
from sandproof_probe.watcher.forwards import rules_in

NETSTAT = {
    "macOS": """\
Active Internet connections (including servers)
Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)
tcp4       0      0  192.0.2.7.50123        203.0.113.9.443        ESTABLISHED
tcp46      0      0  *.8080                 *.*                    LISTEN
tcp4       0      0  127.0.0.1.5432         *.*                    LISTEN
tcp6       0      0  ::1.631                *.*                    LISTEN
tcp4       0      0  *.49999                *.*                    CLOSED
udp4       0      0  *.5353                 *.*
""",
    "Windows, in German": """\
Aktive Verbindungen\r
\r
  Proto  Lokale Adresse         Remoteadresse          Status\r
  TCP    127.0.0.1:5432         0.0.0.0:0              ABH\ufffdREN\r
  TCP    192.0.2.7:50123        203.0.113.9:80         HERGESTELLT\r
  TCP    [::]:8080              [::]:0                 ABH\ufffdREN\r
  TCP    [::1]:631              [::]:0                 ABH\ufffdREN\r
  UDP    0.0.0.0:5353           *:*\r
""",
    "Linux": """\
Proto Recv-Q Send-Q Local Address           Foreign Address         State
tcp        0      0 127.0.0.1:5432          0.0.0.0:*               LISTEN
tcp6       0      0 :::8080                 :::*                    LISTEN
tcp6       0      0 ::1:631                 :::*                    LISTEN
""",
}


@pytest.fixture
def netstat(monkeypatch):
    """On a machine with no /proc."""

    def hidden():
        raise CannotMeasure("there is no such table")

    def listing(text):
        monkeypatch.setattr(ports, "tcp_listeners", hidden)
        monkeypatch.setattr(ports, "printed_by", lambda *_: text)
        return ports.listening()

    return listing


@pytest.mark.parametrize("system", NETSTAT)
def test_only_listeners_are_listed(netstat, system):
    assert netstat(NETSTAT[system]) == [("127.0.0.1", 5432), ("::", 8080), ("::1", 631)]


@pytest.mark.parametrize("text", [None, "", "Proto Recv-Q Send-Q Local Address\n"])
def test_a_missing_list_is_not_an_empty_one(netstat, text):
    assert netstat(text) is None


TO = "192.0.2.2"
RULES = {
    f"-A DOCKER -d 127.0.0.1/32 ! -i docker0 -p tcp --dport 80 -j DNAT --to-destination {TO}:8": [
        ("127.0.0.1", "tcp", "80", TO, 8)
    ],
    f"-A I ! -d 127.0.0.1/32 -p udp -m multiport --dports 53,60:70 -j DNAT --to-destination {TO}": [
        ("0.0.0.0", "udp", "53", TO, None),
        ("0.0.0.0", "udp", "60-70", TO, None),
    ],
    "-A IN -p tcp --dport 80 -j DNAT --to-destination [2001:db8::2]:8": [
        ("0.0.0.0", "tcp", "80", "2001:db8::2", 8)
    ],
    f'-A KUBE-SEP -p tcp -m comment --comment "a dnat --dport 1" -j DNAT --to-destination {TO}:8': [
        ("0.0.0.0", "tcp", "any", TO, 8)
    ],
    f"ip daddr 198.51.100.1 tcp dport {{ 80, 90-99 }} counter packets 0 bytes 0 dnat to {TO}": [
        ("198.51.100.1", "tcp", "80", TO, None),
        ("198.51.100.1", "tcp", "90-99", TO, None),
    ],
    "tcp dport != 22 dnat ip6 to 2001:db8::2": [("0.0.0.0", "tcp", "any", "2001:db8::2", None)],
    f"map in {{\n type inet_service : ipv4_addr . inet_service\n elements = {{ 80 : {TO} . 8,\n"
    " 81 : 192.0.2.3 . 9 }\n}\ndnat ip to tcp dport map @in": [
        ("0.0.0.0", "tcp", "80", TO, 8),
        ("0.0.0.0", "tcp", "81", "192.0.2.3", 9),
    ],
    f"ct status dnat ip daddr {TO} accept": [],
    f"ct status snat,dnat ip daddr {TO} accept": [],
    f"-A FORWARD -m conntrack --ctstate DNAT -d {TO}/32 -j ACCEPT": [],
    f"tcp dport 80 snat to {TO}": [],
    f'ip daddr {TO} accept comment "dnat to {TO}"': [],
}


@pytest.mark.parametrize(("listing", "expected"), RULES.items())
def test_dnat_rules(listing, expected):
    assert list(rules_in(listing)) == expected
