"""How many TCP connections have arrived in a sandbox so far. It is used, and never stored."""

from typing import Literal

from sandproof_schema.support.model import Address, Model, Some, Text


class Count(Model):
    format: Literal["sandproof.count"]
    version: Literal[1]
    # Between the two the probe connects to itself, which shows that the count works and lasts.
    before: int = 0
    after: int = 0
    # Why there is no count.
    failure: Text | None = None
    # The sandbox's own. None if the kernel does not list them.
    addresses: Some[Address] | None = None
