"""The heads of a call and of its answer, as they go on."""

import re
from collections.abc import Sequence
from http.client import responses

from sandproof_broker.egress.headers import has_ambiguous_framing
from sandproof_broker.http1 import writing
from sandproof_broker.http1.heads import Field, Malformed, Request, Response
from sandproof_broker.refusals import Cause, Refusal
from sandproof_broker.secrets.calls import names
from sandproof_broker.secrets.calls.echoes import Screen

# TRACE is answered with the request's own headers, and CONNECT opens a tunnel.
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_CONTROL = re.compile(rb"[\0-\x08\n-\x1f\x7f]")


def for_upstream(request: Request, login_header: str) -> list[tuple[str, str]]:
    """All but the login. Raises Refusal."""
    if request.method not in _METHODS:
        raise Refusal(Cause.METHOD_NOT_FORWARDED)
    if has_ambiguous_framing(request):
        raise Refusal(Cause.AMBIGUOUS_FRAMING)
    headers = [
        (name.decode(), _text(value))
        for key, name, value in request.fields
        if key not in request.connection and names.header_passes(name.decode(), login_header)
    ]
    if request.content_length is not None:
        headers.append(("Content-Length", str(request.content_length)))
    # A server that expects no body could read it as another request, to any path.
    if request.length and request.method not in ("POST", "PUT", "PATCH"):
        headers.append(("Connection", "close"))
    return [*headers, ("Accept-Encoding", "identity")]


def parsed(status: int, fields: Sequence[Field]) -> Response:
    """Raises Refusal."""
    try:
        return Response(writing.response(status, b"", fields).removesuffix(b"\r\n"))
    except Malformed:
        raise Refusal(Cause.MALFORMED_RESPONSE) from None


def for_task(response: Response, framing: Sequence[Field], screen: Screen) -> bytes:
    kept = [
        (screen.whole(name), screen.whole(value))
        for key, name, value in response.fields
        if key not in response.connection and names.header_returns(name.decode())
    ]
    # The upstream's own reason phrase is free text.
    reason = responses.get(response.status, "").encode()
    return writing.response(response.status, reason, [*kept, *framing])


def _text(value: bytes) -> str:
    text = value.decode(errors="ignore")
    if text.encode() != value or _CONTROL.search(value):
        raise Refusal(Cause.MALFORMED_REQUEST)
    return text
