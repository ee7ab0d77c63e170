"""Where a capability's calls go, and the header that carries its value."""

import re
import ssl
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from sandproof_broker.egress.addresses import Address, is_metadata, is_public, unmapped
from sandproof_broker.secrets.calls import names
from sandproof_broker.secrets.calls.targets import normalised
from sandproof_schema.support.errors import UsageError
from sandproof_schema.support.urls import Url, split_url

PLACE = "{value}"
_HEADER = re.compile(rf"([\w-]+): *((?:[!-~][ -~]*)?{re.escape(PLACE)}[ -~]*)", re.ASCII)


class Route(NamedTuple):
    url: Url
    header_name: str
    header_template: str
    # None for http://.
    tls: ssl.SSLContext | None


def split_upstream(text: str) -> Url:
    if not re.fullmatch(r"https?://[^\s?#@]+", text):
        raise ValueError("expected a URL such as https://api.example.com, with no login or query")
    url, _ = split_url(text)
    if normalised(url.path) != url.path:
        raise ValueError("its path may hold letters, digits and -._~:,=+, and no // or dot segment")
    address = None
    with suppress(ValueError):
        address = ip_address(url.host)
    if is_metadata(url.host) or (address and not may_reach(address, has_tls=url.scheme == "https")):
        raise ValueError("must not be a metadata service, and a public address needs https://")
    return url


def split_header(text: str) -> tuple[str, str]:
    match = _HEADER.fullmatch(text.strip())
    if not match or names.is_own(match[1]):
        raise ValueError(f'expected a login header, such as "x-api-key: {PLACE}"')
    return match[1], match[2]


def may_reach(address: Address, *, has_tls: bool) -> bool:
    address = unmapped(address)
    return not is_metadata(address) and (has_tls or not is_public(address))


def trusting(ca_file: Path | None) -> ssl.SSLContext:
    """The system's authorities, and those in the file."""
    context = ssl.create_default_context()
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
    except ssl.SSLError:
        raise UsageError(f"{ca_file} holds no certificate in PEM form") from None
    except OSError as error:
        raise UsageError(f"cannot read {ca_file}: {error.strerror}") from None
    return context
