"""The responses that the broker makes itself, each marked with Proxy-Status (RFC 9209)."""

from http import HTTPStatus

import h11

from sandproof_broker.core.refusals import Cause

TUNNEL_OPEN = h11.Response(
    status_code=200, reason="Connection established", headers=[("Proxy-Status", "sandproof")]
)


def refusal(cause: Cause, method: str | None) -> list[h11.Event]:
    body = f"sandproof: {cause.explanation}\n".encode()
    head = h11.Response(
        status_code=cause.status,
        reason=HTTPStatus(cause.status).phrase,
        headers=[
            ("Proxy-Status", f"sandproof; error={cause.error_type}"),
            ("Content-Type", "text/plain"),
            ("Content-Length", str(len(body))),
            ("Connection", "close"),
            *([("Proxy-Authenticate", 'Basic realm="sandproof"')] if cause.status == 407 else []),
        ],
    )
    content = [] if method == "HEAD" else [h11.Data(body)]
    return [head, *content, h11.EndOfMessage()]
