"""How far the probe's walk of the file system went."""

from typing import Literal

from sandproof_schema.support.model import Many, Model, Text


class Cut(Model):
    root: Text
    limit: Literal["depth", "entries", "checkouts", "time", "error"]


class Walk(Model):
    entries: int
    cuts: Many[Cut]
