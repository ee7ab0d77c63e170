from ipaddress import ip_address
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandproof_broker.egress.addresses import is_public
from sandproof_broker.egress.destination import parse_target

PIECES = [*"aB0.:@[]/?#\\%-", "0x", "127", "::1", "::ffff:", "80", "example", "\u212a"]
authorities = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@pytest.mark.parametrize(
    ("url", "destination", "path"),
    [
        ("HTTP://Allowed.Example./A?b", "allowed.example:80", "/A?b"),
        ("http://a.example:8080?q", "a.example:8080", "/?q"),
        ("http://a.example#@b.example/", "a.example:80", "/"),
        ("http://a.example/@b.example", "a.example:80", "/@b.example"),
        ("http://a.example:80@x@b.example/", "b.example:80", "/"),
        ("http://0x7f.1/", "127.0.0.1:80", "/"),
        ("http://0177.0.0.1./", "127.0.0.1:80", "/"),
        ("http://2130706433/", "127.0.0.1:80", "/"),
        ("http://[::FFFF:7f00:1]/", "127.0.0.1:80", "/"),
        ("http://[2001:DB8:0::1]:81/", "[2001:db8::1]:81", "/"),
    ],
)
def test_urls_are_normalised(url, destination, path):
    target = parse_target("GET", url)
    assert (str(target.destination), target.path) == (destination, path)


@pytest.mark.parametrize(
    "authority",
    [
        "a.example",
        "a.example:0",
        "a.example:65536",
        "a.example:+80",
        "a.example:443/",
        "a.example..:443",
        ":443",
        "%61.example:443",
        "\u212a.example:443",
        "a.example\x00:443",
        "a.example:443\n",
        "::1:443",
        "[fe80::1%lo]:443",
        "[127.0.0.1]:443",
        "256.0.0.1:443",
        "a.1:443",
        f"{'a' * 64}.example:443",
        f"{'a.' * 127}a:443",
    ],
)
def test_malformed_authorities_are_rejected(authority):
    with pytest.raises(ValueError):
        parse_target("CONNECT", authority)


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(authorities)
def test_the_logged_form_means_the_same_to_every_parser(authority):
    try:
        destination = parse_target("GET", f"http://{authority}").destination
    except ValueError:
        return
    assert parse_target("CONNECT", str(destination)).destination == destination
    standard = urlsplit(f"http://{destination}/")
    assert (standard.hostname, standard.port) == (str(destination.host), destination.port)


@pytest.mark.parametrize(
    "address",
    [
        *("0.0.0.0", "10.0.0.1", "100.64.0.1", "127.0.0.1", "169.254.0.1", "192.0.0.100"),
        *("192.0.2.1", "198.51.100.1", "203.0.113.1", "224.0.0.1", "255.255.255.255"),
        *("::", "::1", "::7f00:1", "64:ff9b::a00:1", "2001:db8::1", "2002:a00:1::", "3fff::1"),
        *("fd00::1", "fe80::1", "fec0::1", "ff0e::1"),
    ],
)
def test_special_purpose_addresses_are_not_public(address):
    assert not is_public(ip_address(address))


@pytest.mark.parametrize("address", ["11.0.0.1", "2600::1", "64:ff9b::b00:1"])
def test_ordinary_addresses_are_public(address):
    assert is_public(ip_address(address))
