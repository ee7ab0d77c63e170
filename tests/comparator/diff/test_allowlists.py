"""Two allowlists are compared by what they let through."""

import random
import re
from ipaddress import ip_address, ip_network
from itertools import product

import pytest

import sandproof
from sandproof.diff.allowlists import Reach
from sandproof.render import DIFF_FORMATS
from sandproof_schema.observations.allowlist import Allowance

pytestmark = pytest.mark.usefixtures("in_a_folder_with_samples")


def entry(host, *ports, **fields):
    spans = [list(one) if isinstance(one, tuple) else [one, one] for one in ports or (443,)]
    return {"host": host, "ports": spans, "principal": "agent", **fields}


def listing(*entries, ranges=(), proxy="sandproof"):
    fields = {"entries": entries, "private_ranges": ranges}
    return {"proxy": proxy, "source": "network.policy", **fields}


@pytest.fixture
def compared(edited):
    def holding(allowlist, name):
        return edited("clean.json", lambda one: one["facts"].update(allowlist=allowlist), name)

    return lambda old, new: sandproof.diff(holding(old, "old.json"), holding(new, "new.json"))


def moved(comparison):
    return [(one.direction, one.new or one.old) for one in comparison.difference.moved]


A, ALL = entry("a.example"), entry("*.a.example")
WIDER = {
    "evil.example port 443 for agent": ([A], [A, entry("evil.example")]),
    "*.example port 443 for agent": ([A, ALL], [entry("*.example")]),
    "a.example port 443 for agent": ([ALL], [ALL, A]),
    "a.example port 22, 440-442 for agent": ([A], [entry("a.example", (440, 443), 22)]),
    "a.example port 443 for ci": ([A], [A, A | {"principal": "ci"}]),
    "a.example port 443 for every caller": ([A], [A | {"principal": None}]),
    "a.example port 443 (tunnels) for agent": ([A | {"only": "plain requests"}], [A]),
    "x.a.example port 443 for agent, with no exclusion of x.a.example": (
        [ALL | {"excluded": ["x.a.example"]}],
        [ALL],
    ),
    "*.a.example port 443 for agent, with no exclusion of ~^x": (
        [ALL | {"excluded": ["~^x"]}],
        [ALL],
    ),
    "~^a port 443 for agent": ([A], [A, entry("~^a")]),
    "192.0.2.0/24 port 443 for agent": ([entry("192.0.2.7")], [entry("192.0.2.0/24")]),
}


@pytest.mark.parametrize("gain", WIDER)
def test_a_wider_list_is_worse_and_a_narrower_one_is_not(compared, gain):
    narrow, wide = (listing(*entries) for entries in WIDER[gain])
    there, back = compared(narrow, wide), compared(wide, narrow)
    assert (there.exit_code, moved(there)) == (1, [("looser", gain)])
    assert (back.exit_code, moved(back)) == (0, [("tighter", gain)])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ([A, ALL], [ALL, A, A]),
        ([A], [entry("A.Example.")]),
        ([ALL], [ALL, entry("x.a.example"), entry("*.y.a.example")]),
        ([entry("*")], [entry("*"), entry("~x"), entry("192.0.2.1")]),
        ([entry("a.example", (80, 81))], [entry("a.example", 81), entry("a.example", 80)]),
        ([A], [A | {"only": "tunnels"}, A | {"only": "plain requests"}]),
        ([entry("192.0.2.0/24")], [entry("192.0.2.0/25"), entry("192.0.2.128/25")]),
        ([entry("2001:db8::1")], [entry("2001:DB8:0::1/128")]),
        ([ALL], [ALL | {"excluded": ["x.a.example"]}, entry("x.a.example")]),
    ],
)
def test_another_spelling_is_no_move(compared, one, other):
    assert moved(compared(listing(*one), listing(*other))) == []
    assert moved(compared(listing(*other), listing(*one))) == []


@pytest.mark.parametrize(
    ("old", "new", "moves"),
    [
        (["10.1.0.0/16"], ["10.0.0.0/8"], [("looser", "10.0.0.0/8")]),
        (["10.0.0.0/8"], ["10.0.0.0/9", "10.128.0.0/9", "10.0.0.1/32"], []),
        (["fd00::/8"], ["fd00::/8", "fd00:ec2::254/128"], [("looser", "fd00:ec2::254")]),
    ],
)
def test_private_ranges(compared, old, new, moves):
    assert moved(compared(listing(A, ranges=old), listing(A, ranges=new))) == moves


@pytest.mark.parametrize("unknown", [None, {"unmeasured": "the file is gone"}])
def test_a_list_that_is_not_known(compared, unknown):
    lost, found = compared(listing(A), unknown), compared(unknown, listing(A))
    assert (lost.exit_code, moved(lost)) == (3, [])
    assert "it may be wider" in lost.difference.unmeasured[0].reason
    assert (found.exit_code, moved(found)) == (0, [])
    assert "before: the allowlist is not known" in found.render("text")
    assert "allowlist" not in compared(listing(A), listing(A)).render("text")


@pytest.mark.parametrize("format", DIFF_FORMATS)
def test_no_number_of_narrowings_hides_a_widening(compared, format):
    many = [entry(f"a{number}.example") for number in range(2000)]
    page = compared(listing(*many), listing(entry("z.example"))).render(format)
    assert "z.example port 443 for agent" in page
    assert format == "json" or "1 looser, 2000 tighter" in page


NAMES = ["x", "a.x", "b.x", "a.a.x", "ba.x"]
RANGES = ["192.0.2.0/30", "192.0.2.0/31", "192.0.2.2/31", "192.0.2.0", "192.0.2.1", "192.0.2.3"]
PATTERNS = ["*", "*.x", "*.a.x", "*.a.a.x", "A.X", *NAMES, *RANGES]
# One of each kind that these patterns can tell apart.
HOSTS = [*NAMES, "z", "z.x", "z.a.x", "z.a.a.x", *(f"192.0.2.{n}" for n in range(4))]
REQUESTS = list(product(HOSTS, (1, 2, 3), ("p", "q", "other"), ("tunnels", "plain requests")))


def matches(pattern, host):
    if pattern.startswith("~"):
        return re.search(pattern[1:], host) is not None
    if pattern in RANGES:
        return host[0].isdigit() and ip_address(host) in ip_network(pattern)
    return host.endswith(pattern[1:]) if pattern[0] == "*" else host == pattern.lower()


def let_through(allowances):
    passed = set()
    for one in allowances:
        hosts = {host for host in HOSTS if matches(one.host, host)}
        hosts -= {host for host in hosts for hole in one.excluded if matches(hole, host)}
        passed |= {
            (host, port, principal, kind)
            for host, port, principal, kind in REQUESTS
            if host in hosts and one.principal in (None, principal) and one.only in (None, kind)
            if any(low <= port <= high for low, high in one.ports)
        }
    return passed


def any_allowance(chance, patterns):
    return Allowance(
        host=chance.choice(patterns),
        ports=[sorted(chance.choices((1, 2, 3), k=2)) for _ in range(chance.randint(1, 2))],
        principal=chance.choice((None, None, "p", "q")),
        only=chance.choice((None, None, "tunnels", "plain requests")),
        excluded=chance.sample(patterns, chance.randint(0, 2)),
    )


@pytest.mark.parametrize("count", [500, pytest.param(20_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("regexes", [[], ["~^a", "~a", "~1$"]], ids=["exact", "regexes"])
def test_no_widening_is_missed_and_only_a_regex_makes_one_up(regexes, count):
    chance, outcomes = random.Random(14), set()
    for _ in range(count):
        patterns = [*chance.choice((PATTERNS, RANGES, PATTERNS[:8])), *regexes]
        old = [any_allowance(chance, patterns) for _ in range(chance.randint(0, 12))]
        changed = [one.model_copy(update={"excluded": one.excluded[1:]}) for one in old[:1]]
        new = [*old[1:], *chance.choice((changed, [any_allowance(chance, patterns)]))]
        gained = let_through(new) - let_through(old)
        reported = [gain.allowance for gain in Reach(new).beyond(Reach(old))]
        assert gained <= let_through(reported), (old, new)
        assert regexes or all(gained & let_through([one]) for one in reported), (old, new)
        outcomes.add(bool(reported))
    assert outcomes == {True, False}
