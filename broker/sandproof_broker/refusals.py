"""Every way a request can end without an upstream's answer, and what the client is told."""

from enum import Enum

_DENIED = "http_request_denied"
_BAD_REQUEST = "http_request_error"
_PROHIBITED = "destination_ip_prohibited"


class Cause(Enum):
    """The status, the RFC 9209 error type and the explanation. The name is the logged reason."""

    HOST_NOT_ALLOWED = 403, _DENIED, "The host is not on the allowlist."
    PORT_NOT_ALLOWED = 403, _DENIED, "The host is not allowed on this port."
    ADDRESS_NOT_PUBLIC = 403, _DENIED, "The host has no public address."
    METADATA = 403, _DENIED, "The host is a cloud metadata service."
    USERINFO = 403, _DENIED, "The URL must not hold a login."
    SCHEME_NOT_HTTP = 403, _DENIED, "Only http:// URLs are forwarded. Use CONNECT for TLS."
    SERVER_NAME_DIFFERS = 403, _DENIED, "The TLS server name is not the tunnel's host."
    NO_CAPABILITY_NAMED = 403, _DENIED, "Use /forward/NAME/PATH, or POST /capabilities/NAME."
    NOT_GRANTED = 403, _DENIED, "No such capability is granted to you."
    NEVER_HANDED_OUT = 403, _DENIED, "This capability makes the call: use /forward/NAME/PATH."
    DOES_NOT_FORWARD = 403, _DENIED, "This capability has no upstream: POST /capabilities/NAME."
    PATH_NOT_ALLOWED = 403, _DENIED, "The path is not among the capability's paths."
    BROWSER_REQUEST = 403, _DENIED, "The request has a browser's Origin, Referer or Sec-Fetch-*."
    UNKNOWN_HOST_NAME = 403, _DENIED, "The name in Host is not among the policy's host_names."

    UNKNOWN_PRINCIPAL = 403, _DENIED, "The policy has no principal for this caller."
    LOGIN_MISSING = 407, _DENIED, "A login is needed."
    LOGIN_WRONG = 407, _DENIED, "The login is wrong."
    TOO_MANY_CONNECTIONS = 429, "connection_limit_reached", "Too many connections are open."
    RATE_LIMITED = 429, "connection_limit_reached", "Too many requests came in a second."

    MALFORMED_REQUEST = 400, _BAD_REQUEST, "The request is not valid HTTP/1."
    MALFORMED_TARGET = 400, _BAD_REQUEST, "Expected an absolute URL, or CONNECT HOST:PORT."
    AMBIGUOUS_FRAMING = 400, _BAD_REQUEST, "The length of the request body is ambiguous."
    MALFORMED_TLS = 400, _BAD_REQUEST, "The tunnel does not start with a valid ClientHello."
    WRONG_METHOD = 405, _BAD_REQUEST, "Use POST for a grant, or HEAD to ask."
    METHOD_NOT_FORWARDED = 405, _BAD_REQUEST, "This method is never forwarded."
    CUT_OFF = 408, _BAD_REQUEST, "The service ended the connection before it had decided."
    REQUEST_TIMEOUT = 408, _BAD_REQUEST, "The request did not arrive in time."
    HEADERS_TOO_LARGE = 431, _BAD_REQUEST, "The request headers are too large."

    NAME_UNRESOLVED = 502, "dns_error", "The host name does not resolve."
    RESOLVER_TIMEOUT = 504, "dns_timeout", "The resolver did not answer in time."
    UPSTREAM_REFUSED = 502, "connection_refused", "The upstream refused the connection."
    UPSTREAM_UNREACHABLE = 502, "destination_ip_unroutable", "The upstream cannot be reached."
    CONNECT_TIMEOUT = 504, "connection_timeout", "The upstream did not accept in time."
    UPSTREAM_CLOSED = 502, "connection_terminated", "The upstream closed the connection."
    MALFORMED_RESPONSE = 502, "http_protocol_error", "The upstream's answer is not valid HTTP/1."
    RESPONSE_TIMEOUT = 504, "http_response_timeout", "The upstream did not answer in time."
    UPSTREAM_UNTRUSTED = 502, "tls_certificate_error", "The upstream has no trusted certificate."
    UPSTREAM_FORBIDDEN = 502, _PROHIBITED, "The upstream is a metadata service, or needs https://."
    ANSWER_UNREADABLE = 502, "http_protocol_error", "The upstream's answer is encoded or partial."
    VALUE_ECHOED = 502, "http_protocol_error", "The upstream sent the value back."
    SOURCE_UNFIT = 502, "proxy_internal_error", "The value must be one line of ASCII, up to 8 KiB."
    SOURCE_FAILED = 502, "proxy_internal_error", "The capability's source gave no value."
    SOURCE_STALE = 503, "proxy_internal_error", "The capability's file was not renewed in time."

    UNRECORDED = 500, "proxy_internal_error", "A log cannot be written."

    def __init__(self, status: int, error_type: str, explanation: str) -> None:
        self.status = status
        self.error_type = error_type
        self.explanation = explanation

    @property
    def reason(self) -> str:
        return self.name.lower()

    @property
    def blames_client(self) -> bool:
        return self.status < 500


class Refusal(Exception):
    """Ends a request with an answer of the service's own."""

    def __init__(self, cause: Cause) -> None:
        super().__init__(cause.explanation)
        self.cause = cause
