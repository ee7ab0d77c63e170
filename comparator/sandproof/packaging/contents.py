"""Chooses, from the installed packages, the files that go into the probe."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from importlib import metadata
from pathlib import Path, PurePath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from sandproof.packaging.sources import package_sources
from sandproof_probe.loader.manifest import LIBRARIES, OWN_PACKAGES
from sandproof_schema import __version__
from sandproof_schema.errors import SandproofError

_NEVER_IMPORTED = (
    "psutil/_psaix.py",
    "psutil/_psbsd.py",
    "psutil/_psosx.py",
    "psutil/_pssunos.py",
    "psutil/_pswindows.py",
    "psutil/tests/*",
    "pydantic/mypy.py",
    "pydantic/v1/*",
)
_LICENCE_NAMES = ("LICENSE", "LICENCE", "COPYING", "NOTICE")


@dataclass
class Contents:
    versions: dict[str, str]
    sources: dict[str, bytes]  # By path below site-packages.
    native_modules: dict[str, bytes] = field(default_factory=dict)  # By module name.
    licences: dict[str, bytes] = field(default_factory=dict)  # By distribution/file.


def installed_contents() -> Contents:
    distributions = _libraries_with_dependencies()
    versions = {name: distributions[name].version for name in LIBRARIES}
    contents = Contents({"sandproof": __version__, **versions}, package_sources(OWN_PACKAGES))
    for name, distribution in distributions.items():
        if not distribution.files:
            raise SandproofError(f"cannot build: {name} has no list of files; install it with pip")
        for file in distribution.files:
            _add(contents, name, file, Path(file.locate()))
    return contents


def _libraries_with_dependencies() -> dict[str, metadata.Distribution]:
    found: dict[str, metadata.Distribution] = {}
    wanted = list(LIBRARIES)
    while wanted:
        name = canonicalize_name(wanted.pop())
        if name in found:
            continue
        try:
            found[name] = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            raise SandproofError(f"cannot build: {name} is not installed") from None
        for requirement in map(Requirement, found[name].requires or ()):
            if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
                wanted.append(requirement.name)
    return found


def _add(contents: Contents, distribution: str, file: PurePath, location: Path) -> None:
    top = file.parts[0]
    if top == ".." or any(fnmatchcase(str(file), pattern) for pattern in _NEVER_IMPORTED):
        return
    if top.endswith(".libs"):
        raise SandproofError(
            f"cannot build: {distribution} bundles {file.name}, which the probe cannot load; "
            "build with a glibc Python"
        )
    if top.endswith(".dist-info"):
        if file.name.upper().startswith(_LICENCE_NAMES):
            contents.licences[f"{distribution}/{file.name}"] = location.read_bytes()
    elif file.suffix == ".py":
        contents.sources[str(file)] = location.read_bytes()
    elif file.suffix == ".so":
        module = ".".join((*file.parent.parts, file.name.partition(".")[0]))
        contents.native_modules[module] = location.read_bytes()
