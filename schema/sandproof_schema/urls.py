"""Splits a URL into the part that may be recorded and the login that may not."""

from urllib.parse import quote, unquote, urlsplit

from sandproof_schema.plan import Url

_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080}


def same_host(name: str) -> str:
    """The one spelling of a host name: lower case, no trailing dot, no brackets."""
    return name.lower().strip("[]").removesuffix(".")


def split_url(text: str) -> tuple[Url, str | None]:
    """Raises ValueError, with a message that never quotes the URL."""
    try:
        parts = urlsplit(text.strip() if "://" in text else f"http://{text.strip()}")
        scheme = "socks5" if parts.scheme in ("socks", "socks5h") else parts.scheme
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
    if parts.username is None:
        return url, None
    return url, f"{unquote(parts.username)}:{unquote(parts.password or '')}"


def _ascii(host: str) -> str:
    return host if host.isascii() else host.encode("idna").decode()
