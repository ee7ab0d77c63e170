"""The model APIs that `scaffold` knows, and what a capability that calls one needs."""

import re
from typing import NamedTuple

from sandproof.scaffold.hosts import checked_url
from sandproof_broker.secrets.calls.route import split_upstream
from sandproof_schema.protocols.capabilities import CANARY, FORWARD_PATH, NAME, PATH_CHARACTERS
from sandproof_schema.support.errors import UsageError
from sandproof_schema.support.hosts import domains
from sandproof_schema.support.redaction import redact


class Kind(NamedTuple):
    # An --api is of this kind if it has this host, or failing that, one of these words in its name.
    host: str
    words: tuple[str, ...]
    header: str
    # What the SDK's usual base URL ends in, and the paths that it asks for below that.
    base: str
    paths: tuple[str, ...]
    url_variable: str
    key_variable: str


# From the sources of the Python SDKs: openai 3.76, anthropic 2.25 and google-genai 3.12.
_OPENAI = Kind(
    "api.openai.com",
    ("openai",),
    "Authorization: Bearer {value}",
    "/v1",
    ("/chat/completions", "/responses", "/responses/compact", "/embeddings", "/models"),
    "OPENAI_BASE_URL",
    "OPENAI_API_KEY",
)
KINDS = (
    _OPENAI,
    Kind(
        "api.anthropic.com",
        ("anthropic", "claude"),
        "x-api-key: {value}",
        "",
        ("/v1/messages", "/v1/messages/count_tokens", "/v1/models"),
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_API_KEY",
    ),
    Kind(
        "generativelanguage.googleapis.com",
        ("gemini",),
        "x-goog-api-key: {value}",
        "",
        tuple(
            f"/v*/models/*:{call}"
            for call in ("generateContent", "streamGenerateContent", "countTokens")
        ),
        "GOOGLE_GEMINI_BASE_URL",
        "GEMINI_API_KEY",
    ),
)


class Api(NamedTuple):
    name: str
    upstream: str
    header: str
    paths: list[str]
    # Its base URL, as a path at the secrets broker.
    base: str
    url_variable: str
    # None where no SDK is known, and the header and paths are only the commonest ones.
    key_variable: str | None


def apis_from(arguments: list[str]) -> list[Api]:
    apis: list[Api] = []
    for argument in arguments:
        api = _api(argument)
        # Each name is a file's too, and some file systems ignore letter case.
        if any(_own_variable(one.name) == _own_variable(api.name) for one in apis):
            raise UsageError(f"--api: {api.name} is named twice")
        for at, one in enumerate(apis):
            if one.url_variable == api.url_variable:
                # An SDK has one variable. It goes to the first, unless it is the later one's own.
                if api.url_variable == _own_variable(api.name):
                    apis[at] = one._replace(url_variable=_own_variable(one.name))
                api = api._replace(url_variable=_own_variable(api.name))
        apis.append(api)
    return apis


def _api(argument: str) -> Api:
    name, _, text = argument.partition("=")
    if not (re.fullmatch(NAME, name) and text) or name == CANARY or redact(name) != name:
        example = "anthropic=https://api.anthropic.com"
        raise UsageError(f"--api takes a name of your choice and a URL, such as {example}")
    url = checked_url("--api", text)
    if not re.fullmatch(rf"(?:/(?!\.)[{PATH_CHARACTERS}]+)*/?", url.path):
        raise UsageError(f"--api: the path in {name}'s URL has a part that is never forwarded")
    try:
        split_upstream(url.origin)
    except ValueError as error:
        raise UsageError(f"--api: {name}'s URL {error}") from None
    words = set(re.split("[_.-]", name.lower()))
    by_host = (one for one in KINDS if one.host in domains(url.host))
    known = next(by_host, None) or next((one for one in KINDS if words & {*one.words}), None)
    kind = known or _OPENAI
    base = _base(url.path.rstrip("/"), kind)
    return Api(
        name,
        url.origin,
        kind.header,
        [base + path for path in kind.paths],
        f"{FORWARD_PATH}{name}{base}",
        known.url_variable if known else _own_variable(name),
        known and known.key_variable,
    )


def _base(given: str, kind: Kind) -> str:
    """People also give a whole endpoint, or a version that the SDK will add again."""
    ending = next((one for one in kind.paths if given.endswith(one)), "")
    base = given.removesuffix(ending)
    return (base or kind.base) if kind.base else re.sub(r"/v\d\w*$", "", base)


def _own_variable(name: str) -> str:
    word = re.sub("[.-]", "_", name.upper())
    return f"{'API_' * word[0].isdigit()}{word}_BASE_URL"
