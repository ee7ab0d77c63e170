"""Making the probe file. The builder is imported only when something has to be built."""

from pathlib import Path

from sandproof.files import write_atomically


def build_probe(output: Path) -> None:
    """Write a probe for this interpreter's ABI, from the installed packages."""
    from sandproof.packaging.archive import build_archive

    write_atomically(output, build_archive(), mode=0o777)


def default_probe() -> Path:
    """A probe that matches the installed code, built on first use and then cached."""
    from sandproof.packaging.cache import cached_probe

    return cached_probe(build_probe)
