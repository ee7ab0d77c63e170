"""The documents sandproof's parts exchange. This file imports nothing, so start-up stays cheap."""

__version__ = "0.1.0"
