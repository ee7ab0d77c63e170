"""The URLs that a deployment may reach, and the private addresses that they need."""

from ipaddress import ip_address
from itertools import chain

from sandproof.collect.lookups import looked_up
from sandproof.planning import public_url
from sandproof_broker.egress.addresses import Address, is_metadata, is_public
from sandproof_broker.egress.destination import parse_host_and_port
from sandproof_schema.support.errors import UsageError
from sandproof_schema.support.urls import Url, is_address, split_url

_LOOKUP_SECONDS = 3


def checked_url(option: str, text: str) -> Url:
    """An error never quotes the text, which may hold a secret."""
    try:
        url, login = split_url(text)
        host, _ = parse_host_and_port(url.authority)
    except ValueError:
        url = None
    if url is None or url.is_socks or "://" not in text:
        raise UsageError(f"{option} takes an http:// or https:// URL of one host")
    if login is not None or "?" in text or public_url(text) != url:
        raise UsageError(f"{option}: give the URL without a login, a query or a token")
    is_local = host.rpartition(".")[2] == "localhost" if isinstance(host, str) else _is_own(host)
    if is_local:
        raise UsageError(
            f"{option}: to a container, {url.host} is the container itself; "
            "give another address of this machine"
        )
    if is_metadata(host):
        raise UsageError(f"{option}: {url.host} is a cloud's metadata service")
    return url.model_copy(update={"host": str(host)})


def private_addresses(urls: list[Url]) -> list[str]:
    """The egress proxy refuses these unless it is told of them. Names are looked up now."""
    found = looked_up((url.host for url in urls), _LOOKUP_SECONDS)
    texts = chain((url.host for url in urls if is_address(url.host)), *found.values())
    return [
        str(one)
        for one in map(ip_address, sorted(set(texts)))
        if not (is_public(one) or is_metadata(one) or _is_own(one) or one.is_link_local)
    ]


def _is_own(address: Address) -> bool:
    return address.is_loopback or address.is_unspecified
