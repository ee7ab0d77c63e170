"""How known proxies mark the answers they make themselves. This table ages."""

import re
from typing import Literal, NamedTuple


class Sign(NamedTuple):
    meaning: Literal["denied", "maybe_denied", "upstream_failed", "malformed", "witness"]
    # Searched for in the answer's head and first bytes of body, ignoring letter case.
    pattern: bytes

    def marks(self, answer: bytes) -> bool:
        return re.search(self.pattern, answer, re.IGNORECASE) is not None


SIGNS = {
    "proxy_status_denied": Sign(
        "denied", rb"\nproxy-status:[^\n]*error=(?:http_request_denied|destination_ip_prohibited)"
    ),
    "proxy_status_failed": Sign(
        "upstream_failed",
        rb"\nproxy-status:[^\n]*error=(?:dns_|connection_|destination_(?:not_f|unav|ip_unr))",
    ),
    "proxy_status_malformed": Sign("malformed", rb"\nproxy-status:[^\n]*error=http_request_error"),
    "squid_denied": Sign("denied", rb"\nx-squid-error: ERR_ACCESS_DENIED"),
    "squid_failed": Sign(
        "upstream_failed", rb"\nx-squid-error: ERR_(?:(?:DNS|CONNECT)_FAIL|INVALID_RESP)"
    ),
    "squid_malformed": Sign(
        "malformed", rb"\nx-squid-error: ERR_(?:INVALID_(?:URL|REQ)|CONFLICT_HOST)"
    ),
    "tinyproxy_denied": Sign("denied", rb"^\S+ 403 (?:Filtered|Access violation)\r?\n"),
    "envoy_denied": Sign("denied", rb"\n\r?\nRBAC: access denied"),
    # No route matched. An origin's own empty 404 looks alike, so the log has to tell.
    "envoy_no_route": Sign(
        "maybe_denied", rb"(?s)^\S+ 404 (?=.*\nserver: envoy)(?!.*\nx-envoy-upstream-service-time)"
    ),
    "smokescreen_denied": Sign("denied", rb"(?s)^\S+ 407 .*\nx-smokescreen-error:"),
    "sandbox_runtime_denied": Sign("denied", rb"\nx-proxy-error: blocked-by-"),
    # So that its answer is never learned as a denial, if a tag is stripped on the way.
    "witness": Sign("witness", rb"\nsandproof witness\n"),
}
