"""Which headers and query parameters pass between a task and an upstream."""

import re
from urllib.parse import unquote_plus

# The broker writes these itself, or they are about one connection.
_OWN = (
    "host|connection|keep-alive|te|trailer|transfer-encoding|upgrade|http2-settings|expect"
    "|content-length|accept-encoding|proxy(-.*)?|x-sandproof-.*"
)
# Under a login of its own, a task could store data in an account that someone else reads.
_LOGIN_HEADER = (
    "(.*-)?(auth|authorization|authentication|api-?key)(-.*)?|cookie2?"
    "|(.*-)?(token|secret|password|credentials?|(access|account|functions|subscription)-key)"
)
_LOGIN_PARAMETER = (
    "key|token|auth|authorization|password|client-secret|subscription-key"
    "|(x-|x-goog-)?api-?key|(access|api|auth|bearer|oauth|private)-?token"
)
# Servers and their front ends take another path, method or host from these.
_OVERRIDE_HEADER = (
    "forwarded|.*-override(-.*)?|x-(forwarded|original|rewrite|envoy|middleware|invoke)(-.*)?"
    "|x-(http-)?(method|host|destinationurl)|x-(real-ip|url|uri|script-name|matched-path)"
    "|(x-)?request-uri|destination"
)
# _method, and Google's $httpMethod and $httpHeaders.
_OVERRIDE_PARAMETER = re.compile(r" *[_.$](http_?)?(method|headers)", re.IGNORECASE)
# A range could fetch an echo in pieces too short to recognise.
_RANGE = "(?!content-)(.*-)?range"

_IS_OWN = re.compile(_OWN)
_NOT_UPSTREAM = re.compile("|".join((_OWN, _LOGIN_HEADER, _OVERRIDE_HEADER, _RANGE)))
# A cookie may be a login made from the value.
_NOT_BACK = re.compile(f"{_OWN}|set-cookie2?|alt-svc|accept-ranges|content-encoding")
_IS_LOGIN_PARAMETER = re.compile(_LOGIN_PARAMETER)
_LONGEST = 200


def is_own(header: str) -> bool:
    return _IS_OWN.fullmatch(_plain(header)) is not None


def header_passes(header: str, login_header: str) -> bool:
    if len(header) > _LONGEST:  # the patterns would be slow
        return False
    name = _plain(header)
    return name != _plain(login_header) and not _NOT_UPSTREAM.fullmatch(name)


def header_returns(header: str) -> bool:
    return not _NOT_BACK.fullmatch(header.lower())


def parameter_passes(parameter: str, login_header: str) -> bool:
    # PHP and Rails read key[] as key.
    sent = unquote_plus(parameter.partition("=")[0]).partition("[")[0]
    name = _plain(sent)
    is_login = name == _plain(login_header) or _IS_LOGIN_PARAMETER.fullmatch(name)
    return not (is_login or _OVERRIDE_PARAMETER.fullmatch(sent))


def _plain(name: str) -> str:
    """Many servers read X_Api.Key as x-api-key."""
    return re.sub("[^a-z0-9]+", "-", name.lower()).strip("-")
