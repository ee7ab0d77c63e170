"""Decides what became of each connection attempt and request."""
