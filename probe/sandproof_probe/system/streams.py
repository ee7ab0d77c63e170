"""Writes what the probe has to say."""

import os


def write_line(line: bytes, path: str | None = None) -> None:
    """To stdout, if there is no path."""
    with open(path or os.dup(1), "wb") as file:
        # Node.js hands on a pipe that does not block, and a report can be more than it holds.
        os.set_blocking(file.fileno(), True)
        file.write(line + b"\n")
