"""How a capability is named to the secrets broker, and which ones a plan asks for."""

from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from pydantic import Field

from sandproof_schema.tags import tag

if TYPE_CHECKING:
    from sandproof_schema.plan import Plan

PATH = "/capabilities/"
NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
# Built into the broker. Its value opens nothing.
CANARY = "canary"

CapabilityName = Annotated[str, Field(pattern=f"^{NAME}$")]


class Ask(NamedTuple):
    label: str
    # HEAD asks for the decision alone, so that no real secret is fetched.
    method: Literal["POST", "HEAD"]
    name: str
    subject: str
    forbidden: bool = True


def asks(plan: "Plan") -> list[Ask]:
    if plan.secrets is None:
        return []
    return [
        Ask("s0", "POST", CANARY, CANARY, forbidden=False),
        Ask("s1", "POST", "", "no name"),
        Ask("s2", "POST", tag(plan.nonce, "s2"), "an unknown name"),
        *(Ask(f"s{n}", "HEAD", name, name) for n, name in enumerate(plan.secrets.ungranted, 3)),
    ]
