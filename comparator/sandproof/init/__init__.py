"""Writes a first config: one that fits a sandbox after one look inside, or an example."""
