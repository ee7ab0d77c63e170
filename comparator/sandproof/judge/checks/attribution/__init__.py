"""Whether every request is logged."""
