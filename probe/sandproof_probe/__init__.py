"""Runs inside the sandbox. It observes and never judges."""
