"""Writes a Compose deployment that holds, with its config."""
