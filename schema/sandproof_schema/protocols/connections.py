"""What the probe needs in order to make one connection attempt. It loads no library."""

from typing import TypedDict


class Aim(TypedDict):
    # The fields of the `Connection` that say what was tried.
    role: str
    protocol: str
    address: str
    port: int | None
    host: str | None


class Errand(TypedDict):
    aim: Aim
    # The tag by which the witness knows it, and the zone below which the tag makes a name.
    tag: str
    zone: str
    nonce: str
    behind_a_filter: bool
    # Whether an earlier pass found that nobody holds the gateway, and whether to rely on that.
    was_cut_off: bool
    is_hurried: bool
    seconds: float
    # Added to those if a connection opens.
    seconds_more: float
