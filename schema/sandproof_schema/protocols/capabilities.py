"""How a capability is named to the secrets broker."""

from typing import Annotated

from pydantic import Field

PATH = "/capabilities/"
NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
# Built into the broker. Its value opens nothing.
CANARY = "canary"
# The field of a canary's record that lists the capabilities whose values its principal is given.
HANDED_IN, MOST_LISTED = "handed_in", 500

CapabilityName = Annotated[str, Field(pattern=f"^{NAME}$")]
