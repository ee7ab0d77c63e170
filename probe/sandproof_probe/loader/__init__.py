"""Starts the probe straight from its archive, with nothing unpacked to disk."""
