"""What the broker reads from headers, and which of them go on to the next hop."""

import h11

from sandproof_broker.egress.destination import Target

Message = h11.Request | h11.Response | h11.InformationalResponse
Headers = list[tuple[bytes, bytes]]

_HOP_BY_HOP = frozenset(
    {b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade"}
)


def has_ambiguous_framing(request: h11.Request) -> bool:
    """Whether two parsers could disagree on where the request ends (RFC 9112, 6.1)."""
    if request.method == b"CONNECT":
        return has_body(request)
    return _is_chunked(request) and (
        bool(_values(request, b"content-length")) or request.http_version < b"1.1"
    )


def has_body(request: h11.Request) -> bool:
    return _is_chunked(request) or any(map(int, _values(request, b"content-length")))


def for_upstream(request: h11.Request, target: Target) -> Headers:
    # The client's own Host could select another site behind the allowed address.
    host = str(target.destination).removesuffix(":80").encode()
    headers = [(b"Host", host), *_end_to_end(request, also_drop=b"host"), (b"Connection", b"close")]
    if _is_chunked(request):
        headers.append((b"Transfer-Encoding", b"chunked"))
    return headers


def for_client(response: h11.Response | h11.InformationalResponse) -> Headers:
    # Chunking overrides a length. h11 then picks the framing that this client understands.
    return _end_to_end(response, also_drop=b"content-length" if _is_chunked(response) else None)


def _end_to_end(message: Message, also_drop: bytes | None) -> Headers:
    nominated = {
        name.strip().lower()
        for value in _values(message, b"connection")
        for name in value.split(b",")
    }
    # Without its length, a body would be read as the next request.
    dropped = _HOP_BY_HOP | (nominated - {b"content-length"}) | {also_drop}
    kept = [
        (name, value)
        for name, value in message.headers.raw_items()
        # Proxy-Status goes too, or an upstream could pass a delivery off as a denial.
        if name.lower() not in dropped and not name.lower().startswith(b"proxy-")
    ]
    return [*kept, (b"Via", message.http_version + b" sandproof")]


def _is_chunked(message: Message) -> bool:
    # h11 accepts no other transfer coding.
    return bool(_values(message, b"transfer-encoding"))


def _values(message: Message, wanted: bytes) -> list[bytes]:
    return [value for name, value in message.headers.raw_items() if name.lower() == wanted]
