"""The responses that the service makes itself, each marked with Proxy-Status (RFC 9209)."""

from http import HTTPStatus

from sandproof_broker.http1 import writing
from sandproof_broker.refusals import Cause

TUNNEL_OPEN = writing.response(200, b"Connection established", [(b"Proxy-Status", b"sandproof")])


def refusal(cause: Cause, method: str | None) -> bytes:
    body = f"sandproof: {cause.explanation}\n".encode()
    fields = [
        (b"Proxy-Status", f"sandproof; error={cause.error_type}".encode()),
        (b"Content-Type", b"text/plain"),
        (b"Content-Length", b"%d" % len(body)),
        *([(b"Proxy-Authenticate", b'Basic realm="sandproof"')] if cause.status == 407 else []),
        *([(b"Retry-After", b"1")] if cause.status == 429 else []),
        writing.CLOSE,
    ]
    head = writing.response(cause.status, HTTPStatus(cause.status).phrase.encode(), fields)
    return head if method == "HEAD" else head + body
