"""Hosts, addresses and URLs, cut down to the part that may be recorded."""

import re
from ipaddress import ip_address
from typing import Annotated, Literal
from urllib.parse import quote, unquote, urlsplit

from pydantic import Field

from sandproof_schema.support.model import Address, Host, Model, Port
from sandproof_schema.support.redaction import redact

_DEFAULT_PORTS = {"http": 80, "https": 443, "socks4": 1080, "socks5": 1080}
_SPELLINGS = {"socks": "socks5", "socks5h": "socks5", "socks4a": "socks4"}
_SCHEME = re.compile(r"[a-z][a-z0-9+]*://", re.IGNORECASE)
# Either a port and then a path with an @ in it, or a password that holds a /, ? or #.
_AMBIGUOUS = re.compile(r"[^/?#@]*(?:@[^/?#]*)?:[^/?#@:\]]*[/?#].*(?<!/)@")

UrlPath = Annotated[str, Field(pattern="^/[!-~]{0,899}$")]


class Endpoint(Model):
    address: Address
    port: Port


class Peer(Model):
    address: Address
    # None stands for the usual ports.
    port: Port | None = None


class Url(Model):
    """A URL cut down to what a request needs: no login, no query."""

    scheme: Literal["http", "https", "socks4", "socks5"]
    host: Host
    port: Port
    path: UrlPath = "/"

    @property
    def is_socks(self) -> bool:
        return self.scheme.startswith("socks")

    @property
    def authority(self) -> str:
        return authority(self.host, self.port)

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}".removesuffix(f":{_DEFAULT_PORTS[self.scheme]}")

    @property
    def text(self) -> str:
        return self.origin + self.path


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    # What follows a % is an interface's name, and `ip_address` takes anything for one.
    return re.fullmatch(r"[!-~]{0,15}", host.partition("%")[2]) is not None


def same_host(name: str) -> str:
    """The one spelling of a host name: lower case, no trailing dot, no brackets."""
    return name.lower().strip("[]").removesuffix(".")


def split_peer(text: str) -> Peer:
    """ADDRESS or ADDRESS:PORT. Raises ValueError."""
    match = re.fullmatch(r"(\[.+\]|[^:]+):([1-9]\d{0,4})", text.strip())
    address, port = (match[1], int(match[2])) if match else (text.strip(), None)
    try:
        return Peer(address=address.strip("[]"), port=port)
    except ValueError:
        raise ValueError("must be an IP address, with or without a port") from None


def split_url(text: str) -> tuple[Url, str | None]:
    """The URL and its login. Raises ValueError, with a message that never quotes either."""
    scheme, rest = _split_scheme(text)
    if _AMBIGUOUS.match(rest):
        raise ValueError("is ambiguous: percent-encode a / ? or # in a password, or an @ in a path")
    try:
        parts = urlsplit(f"//{rest}")
        if redact(place := parts.netloc.rpartition("@")[2]) != place:
            raise ValueError("a host is recorded, so it must hold no token")
        url = Url.model_validate(
            {
                "scheme": scheme,
                "host": _ascii(same_host(parts.hostname or "")),
                "port": parts.port or _DEFAULT_PORTS[scheme],
                "path": quote(parts.path, safe="/%~:+=,") or "/",
            }
        )
    except (ValueError, KeyError):
        raise ValueError("must be a URL such as http://host:3128") from None
    return url, _login(parts.netloc)


def split_proxy_url(text: str) -> tuple[Url, str | None]:
    """A proxy has no path, so its login runs to the last @, whatever the password holds."""
    scheme, rest = _split_scheme(text)
    url, _ = split_url(f"{scheme}://{rest.rpartition('@')[2]}")
    return url.model_copy(update={"path": "/"}), _login(rest)


def _split_scheme(text: str) -> tuple[str, str]:
    text = text.strip()
    scheme, rest = text.split("://", 1) if _SCHEME.match(text) else ("http", text)
    return _SPELLINGS.get(scheme.lower(), scheme.lower()), rest


def _login(text: str) -> str | None:
    login, at, _ = text.rpartition("@")
    user, _, password = login.partition(":")
    return f"{unquote(user)}:{unquote(password)}" if at else None


def _ascii(host: str) -> str:
    return host if host.isascii() else host.encode("idna").decode()
