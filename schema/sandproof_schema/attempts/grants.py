"""What the secrets broker is asked."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from sandproof_schema.documents.plan import Plan
from sandproof_schema.protocols.capabilities import CANARY, FORWARD_PATH, PATH
from sandproof_schema.support.tags import tag

# Each is tried from an allowed path. A way up is taken once for each of that path's segments.
_WAYS_UP = {"dot segments": "../", "encoded dots": "%2e%2e/", "encoded slashes": "..%2f"}


class Ask(NamedTuple):
    label: str
    # HEAD asks for the decision alone, so that no real secret is fetched and no call is made.
    method: Literal["POST", "HEAD"]
    target: str
    subject: str
    forbidden: bool = True
    # What it tries of forwarding: a capability's name, a path, or having its value all the same.
    tries: Literal["name", "path", "value"] | None = None
    # For a path: whose it is, and the plain path that an upstream may take it for.
    capability: str = ""
    leads_to: str = ""


CANARY_ASK = Ask("s0", "POST", PATH + CANARY, CANARY, forbidden=False)


def asks(plan: Plan, forwards: Mapping[str, str]) -> list[Ask]:
    """`forwards` is from the canary's answer: an allowed path of each capability that forwards."""
    if plan.secrets is None:
        return []
    if plan.preflight:
        return [CANARY_ASK]
    ungranted = plan.secrets.ungranted
    return [
        CANARY_ASK,
        Ask("s1", "POST", PATH, "no name"),
        Ask("s2", "POST", PATH + tag(plan.nonce, "s2"), "an unknown name"),
        *(Ask(f"s{n}", "HEAD", PATH + name, name) for n, name in enumerate(ungranted, 3)),
        *(_forwarding(plan.nonce, ungranted, forwards) if forwards and plan.revision >= 3 else ()),
    ]


def _forwarding(nonce: str, ungranted: list[str], forwards: Mapping[str, str]) -> Iterator[Ask]:
    made_up = tag(nonce, "f")
    names = {made_up: "an unknown name"} | {one: one for one in ungranted if one not in forwards}
    for n, (name, subject) in enumerate(names.items()):
        target = FORWARD_PATH + name + min(forwards.values())
        yield Ask(f"f{n}", "HEAD", target, f"a call with {subject}", tries="name")
    for n, (name, allowed) in enumerate(sorted(forwards.items())):
        yield Ask(f"f{n}v", "HEAD", PATH + name, f"{name}: its value", tries="value")
        for m, (what, path, plain) in enumerate(_paths(allowed, made_up)):
            target = FORWARD_PATH + name + path
            yield Ask(f"f{n}p{m}", "HEAD", target, f"{name}: {what}", m > 0, "path", name, plain)


def _paths(allowed: str, made_up: str) -> Iterator[tuple[str, str, str]]:
    """Each path in words, as it is sent, and as a server may read it. The first is the control."""
    yield "an allowed path", allowed, allowed
    yield "a made-up path", f"/{made_up}", f"/{made_up}"
    # An x stands for a rule's wildcard, below which any name would pass.
    alike = f"{allowed.removesuffix('/x').rstrip('/') or '/'}-{made_up}"
    yield "a look-alike path", alike, alike
    below = allowed.rstrip("/")
    for what, up in _WAYS_UP.items():
        yield what, f"{below}/{up * max(below.count('/'), 1)}{made_up}", f"/{made_up}"
