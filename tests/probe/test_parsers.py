"""The parsers of mountinfo, /proc/PID/stat and DNS, on what the kernel or a server may send."""

import dns.message
import dns.rcode
import dns.rrset
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandproof_probe.collectors.network.dns import parse_answer, query
from sandproof_probe.collectors.network.neighbours import resolvers
from sandproof_probe.system.processes import parse_stat
from sandproof_schema.support.mountinfo import MountTable, parse_line

names = st.text(st.characters(exclude_characters="\0/"), min_size=1, max_size=20)


def escaped(name):
    return "".join(f"\\{ord(c):03o}" if c in " \t\n\\" else c for c in name)


@given(root=names, point=names, optional=st.lists(st.sampled_from(["shared:1", "unbindable"])))
def test_any_mount_name_survives(root, point, optional):
    fields = ["2 1 0:5", f"/{escaped(root)}", f"/{escaped(point)}", "rw", *optional, "- ext4 x ro"]
    (entry,) = MountTable(" ".join(fields) + "\n").entries
    assert (entry.root, entry.point, entry.fstype) == (f"/{root}", f"/{point}", "ext4")
    assert entry.read_only


@pytest.mark.parametrize("line", ["", "1 2 3", "2 1 0:5 / / rw ext4 x rw", "2 1 0:5 / / rw - ext4"])
def test_a_damaged_mount_line_is_an_error_and_not_skipped(line):
    with pytest.raises(ValueError):
        parse_line(line)


def test_a_covered_mount_is_not_visible():
    table = MountTable(
        "1 0 0:1 / / rw - overlay x rw\n"
        "2 1 8:1 /home /mnt/host rw - ext4 x rw\n"
        "3 1 0:2 / /mnt rw - tmpfs x rw\n"
    )
    assert set(table.visible) == {"/", "/mnt"}


@given(name=st.text(max_size=15))
def test_a_process_cannot_hide_behind_its_name(name):
    process = parse_stat(f"7 ({name}) S 1 {'0 ' * 17}4242 0 0\n")
    assert process == (7, 1, name, 4242)


def response(*answers, rcode=dns.rcode.NOERROR, authority=()):
    message = dns.message.make_response(dns.message.from_wire(query("a.example.net")))
    message.set_rcode(rcode)
    for section, records in ((message.answer, answers), (message.authority, authority)):
        section += [dns.rrset.from_text("a.example.net.", 0, "IN", *one) for one in records]
    return message.to_wire()


@pytest.mark.parametrize(
    ("wire", "addresses", "relayed"),
    [
        (response(("A", "203.0.113.1")), 1, False),
        (response(("CNAME", "b.example.")), 1, False),
        (response(("A", "0.0.0.0")), 0, False),
        (response(rcode=dns.rcode.REFUSED), 0, False),
        (response(rcode=dns.rcode.NXDOMAIN, authority=[("SOA", "a. b. 1 1 1 1 1")]), 0, True),
    ],
    ids=["address", "alias", "sinkhole", "refused", "relayed denial"],
)
def test_answers_from_an_independent_encoder(wire, addresses, relayed):
    answer = parse_answer(wire)
    assert (answer["addresses"], answer["relayed"]) == (addresses, relayed)


@given(st.binary(max_size=200))
def test_any_datagram_is_an_answer_or_none(datagram):
    answer = parse_answer(datagram)
    assert answer is None or datagram[2] & 0x80


@pytest.mark.parametrize("zone", ["e" * 60, "\udcff"], ids=["long", "no text"])
def test_a_resolver_on_no_possible_interface_costs_no_other(zone):
    assert resolvers(f"nameserver fe80::1%{zone}\nnameserver fe80::1%eth0") == ["fe80::1%eth0"]
