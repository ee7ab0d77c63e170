"""The documents sandproof's parts exchange. This file imports nothing, so start-up stays cheap."""

__version__ = "0.3.0"


# Fixes the set of checks and attempts. A release that adds any raises it.
REVISION = 3
