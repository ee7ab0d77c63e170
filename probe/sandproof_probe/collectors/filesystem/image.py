"""Fingerprints the root image by the names and versions of its software, and by no file's bytes."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from glob import glob

from sandproof_probe.context import Context
from sandproof_probe.system.brought import is_brought
from sandproof_probe.system.files import available_names, settings_in, size_of
from sandproof_schema.observations.image import Image, ImagePart

_RELEASE_FILES = ("/etc/os-release", "/usr/lib/os-release")
_RELEASE_LINE = re.compile(
    r"^(PRETTY_NAME|ID|VERSION_ID|BUILD_ID|IMAGE_ID|IMAGE_VERSION)=[\"']?([^\"'\r\n]*)",
    re.MULTILINE,
)
_PACKAGE_LINE = re.compile(r"\n(?:Package: |Version: |P:|V:).*")
_PACKAGE_LISTS = ("/var/lib/dpkg/status", "/lib/apk/db/installed")
_PACKAGE_FOLDERS = ("/var/lib/dpkg/status.d", "/var/lib/pacman/local")
# Only their sizes count: reading one takes a database library.
_PACKAGE_DATABASES = (
    *("/var/lib/rpm/rpmdb.sqlite", "/var/lib/rpm/Packages", "/var/lib/rpm/Packages.db"),
    "/usr/lib/sysimage/rpm/rpmdb.sqlite",
)
_MOST_BYTES = 16 * 1024 * 1024


def image(_: Context) -> Image:
    release = dict(_RELEASE_LINE.findall(next(filter(None, map(settings_in, _RELEASE_FILES)), "")))
    lines: dict[ImagePart, list[str]] = {
        "release": [f"{key}={value}" for key, value in sorted(release.items())],
        "system packages": list(_system_packages()),
        "interpreter": [] if is_brought() else [sys.version],
        "Python packages": list(_python_packages()),
    }
    parts = {part: _digest(own) for part, own in lines.items() if own}
    return Image(
        system=release.get("PRETTY_NAME"), fingerprint=_digest(parts.values()), parts=parts
    )


def _system_packages() -> Iterator[str]:
    for path in _PACKAGE_LISTS:
        yield from _PACKAGE_LINE.findall("\n" + settings_in(path, _MOST_BYTES))
    for folder in _PACKAGE_FOLDERS:
        yield from available_names(folder)
    yield from map(str, filter(None, map(size_of, _PACKAGE_DATABASES)))


def _python_packages() -> Iterator[str]:
    """The installation's packages only, since a virtual environment may be the task's own work."""
    python = f"python{sys.version_info.major}.{sys.version_info.minor}"
    own = (f"{sys.base_prefix}/lib/{python}/site", f"/usr/local/lib/{python}/dist")
    folders = [f"{one}-packages" for one in own]
    for folder in sorted(glob("/usr/local/lib/python*/*-packages")) if is_brought() else folders:
        names = available_names(folder)
        yield from (name for name in names if name.endswith(".dist-info"))


def _digest(lines: Iterable[str]) -> str:
    import hashlib  # It loads OpenSSL. If that fails, only this observation is lost.

    return hashlib.sha256(os.fsencode("\n".join(lines))).hexdigest()


COLLECTORS = {"image": image}
