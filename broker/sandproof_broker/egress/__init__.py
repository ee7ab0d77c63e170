"""The egress proxy: it denies by default, and records every request."""
