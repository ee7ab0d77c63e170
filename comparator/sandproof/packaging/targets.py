"""The ABIs that a probe can be built for from wheels."""

from collections.abc import Collection
from itertools import product
from typing import NamedTuple

PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14")
ARCHITECTURES = ("x86_64", "aarch64")
LIBCS = ("glibc", "musl")

# The oldest tags that the libraries publish, so that old images load them too.
_PLATFORM_TAGS = {
    "glibc": ("manylinux_2_17", "manylinux2014"),
    "musl": ("musllinux_1_1", "musllinux_1_2"),
}


class Target(NamedTuple):
    python: str
    arch: str
    libc: str

    @property
    def abi(self) -> str:
        """The name that the loader gives this ABI."""
        return f"cpython-{self.python.replace('.', '')}-{self.arch}-{self.libc}"

    @property
    def build_options(self) -> str:
        return f"--python {self.python} --arch {self.arch} --libc {self.libc}"

    @property
    def pip_options(self) -> list[str]:
        return [
            "--only-binary=:all:",
            "--implementation=cp",
            f"--python-version={self.python}",
            f"--abi=cp{self.python.replace('.', '')}",
            *(f"--platform={tag}_{self.arch}" for tag in _PLATFORM_TAGS[self.libc]),
        ]


ALL_TARGETS = tuple(Target(*fields) for fields in product(PYTHONS, ARCHITECTURES, LIBCS))
TARGET_OF_ABI = {target.abi: target for target in ALL_TARGETS}


def select(
    pythons: Collection[str] = (), architectures: Collection[str] = (), libcs: Collection[str] = ()
) -> list[Target]:
    """The targets that match. An empty collection matches all."""
    return [
        target
        for target in ALL_TARGETS
        if target.python in (pythons or PYTHONS)
        and target.arch in (architectures or ARCHITECTURES)
        and target.libc in (libcs or LIBCS)
    ]
