"""The egress broker: an HTTP proxy that denies by default and records every crossing."""
