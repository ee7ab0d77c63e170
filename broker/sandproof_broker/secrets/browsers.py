"""Tells a web page's request from a program's. A page may reach whatever its browser can."""

import re
from collections.abc import Container

from sandproof_broker.http1.heads import Request
from sandproof_schema.support.urls import is_address, same_host

# A page can neither set nor remove these, except that it can drop Referer.
_BROWSER_FIELDS = (b"origin", b"referer")
_BROWSER_PREFIX = b"sec-fetch-"
# Node's fetch sends this one alone. A browser that sends it adds Sec-Fetch-Site.
_NODE_FIELD = (b"sec-fetch-mode", b"cors")
# Nobody can register a name under these in the public DNS.
_PRIVATE_DOMAINS = (".localhost", ".internal", ".svc", ".cluster.local")
_NAME = r"[\w-]+(?:\.[\w-]+)*\.?"
_HOST = re.compile(rf"({_NAME}|\[[\w:.%-]*:[\w:.%-]*\])(?::\d*)?", re.ASCII)


def checked_name(text: str) -> str:
    if not re.fullmatch(_NAME, text, re.ASCII):
        raise ValueError("expected a host name in ASCII, with no scheme, port or wildcard")
    return same_host(text)


def is_from_browser(request: Request) -> bool:
    return any(
        (key in _BROWSER_FIELDS or key.startswith(_BROWSER_PREFIX)) and (key, value) != _NODE_FIELD
        for key, _, value in request.fields
    )


def may_be_rebound(request: Request, own_names: Container[str]) -> bool:
    """A page can point its own name here. Its request may then show that in Host alone."""
    if not (header := request.first(b"host")):
        return False
    if not (match := _HOST.fullmatch(header.decode("latin-1"))):
        return True
    host = same_host(match[1])
    is_private = "." not in host or host.endswith(_PRIVATE_DOMAINS)
    return not (is_private or is_address(host) or host in own_names)
