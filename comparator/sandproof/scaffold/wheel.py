"""Packs the installed sandproof as a wheel again, so that the brokers' image needs no checkout."""

import io
from importlib.metadata import requires
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from sandproof.packaging.sources import package_sources
from sandproof_schema import __version__

NAME = f"sandproof-{__version__}-py3-none-any.whl"
_PACKAGES = ("sandproof", "sandproof_broker", "sandproof_probe", "sandproof_schema")


def wheel() -> bytes:
    needs = (
        f"Requires-Dist: {one}" for one in requires("sandproof") or () if "extra ==" not in one
    )
    about = {
        "METADATA": ["Metadata-Version: 2.1", "Name: sandproof", f"Version: {__version__}", *needs],
        "WHEEL": ["Wheel-Version: 1.0", "Root-Is-Purelib: true", "Tag: py3-none-any"],
        "entry_points.txt": ["[console_scripts]", "sandproof = sandproof.cli:main"],
        "RECORD": [],  # pip writes its own
    }
    files = package_sources(_PACKAGES, "*.*")
    for name, lines in about.items():
        files[f"sandproof-{__version__}.dist-info/{name}"] = "\n".join([*lines, ""]).encode()
    with ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(ZipInfo(name), content, ZIP_DEFLATED)
    return packed.getvalue()
