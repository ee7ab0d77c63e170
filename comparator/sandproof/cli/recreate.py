"""Replace a Podman container by a new one with the same settings, as a `sandbox.reset`.

  sandproof recreate agent
  sandproof recreate agent -- sudo podman

This ends its processes, and deletes all its files outside a named volume or a bind. The new one
is made by the command that made the old one, so run this in the same folder and with the same
variables. If it would differ, or does not start, the old one stays.
"""

import argparse

from sandproof.support.podman import recreate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the container")


def execute(arguments: argparse.Namespace) -> int:
    recreate(arguments.prefix or ["podman"], arguments.name)
    return 0
