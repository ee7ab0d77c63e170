"""Fetches pinned packages from conda-forge, by the mirror and certificates that conda would use."""

import hashlib
import io
import os
import posixpath
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import requests
import yaml
from conda_package_streaming.package_streaming import stream_conda_component

from sandproof.packaging.lock import Pins
from sandproof_schema.support.errors import SandproofError

_CHANNELS = "https://conda.anaconda.org"
_SETTINGS_FILES = ("~/.mambarc", "~/.condarc", "~/.config/conda/.condarc", "/etc/conda/.condarc")
_CONNECT_SECONDS, _READ_SECONDS = 10, 120
_MOST_BYTES = 128 * 1024 * 1024
# The C library is packed for a compiler to link against.
_SYSROOT = re.compile(r"^\w+-conda-linux-gnu/sysroot/lib(64)?/")


def fetch(pins: Pins) -> list[tuple[str, bytes]]:
    """Each package with its path in the channel. None is opened before its hash is checked."""
    with ThreadPoolExecutor(len(pins)) as pool:
        return list(zip(pins, pool.map(_download, pins, pins.values()), strict=True))


def files_in(packages: Iterable[tuple[str, bytes]]) -> dict[str, bytes]:
    """What they would install in bin and lib, with links followed. Nothing is written."""
    files, links = {}, {}
    for path, content in packages:
        for tar, member in stream_conda_component(path, io.BytesIO(content)):
            name = _SYSROOT.sub("lib/", member.name)
            if member.issym():
                target = posixpath.join(posixpath.dirname(member.name), member.linkname)
                links[name] = _SYSROOT.sub("lib/", posixpath.normpath(target))
            elif member.isfile() and name.startswith(("bin/", "lib/")):
                files[name] = tar.extractfile(member).read()
    return files | {name: files[target] for name, target in links.items() if target in files}


def _download(path: str, digest: str) -> bytes:
    name, content = posixpath.basename(path), bytearray()
    url = f"{(_setting('channel_alias') or _CHANNELS).rstrip('/')}/conda-forge/{path}"
    bundles = (_setting("ssl_verify"), *map(os.getenv, ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")))
    verify = next((one for one in bundles if one and os.path.exists(one)), True)
    # An error's own text is left out, since a mirror's or a proxy's address may hold a login.
    try:
        timeout = (_CONNECT_SECONDS, _READ_SECONDS)
        with requests.get(url, stream=True, verify=verify, timeout=timeout) as reply:
            if not reply.ok:
                raise SandproofError(f"the server answered {reply.status_code} for {name}")
            for chunk in reply.iter_content(1024 * 1024):
                content += chunk
                if len(content) > _MOST_BYTES:
                    break
    except (OSError, ValueError) as error:
        raise SandproofError(f"the download failed ({type(error).__name__})") from None
    if hashlib.sha256(content).hexdigest() != digest:
        raise SandproofError(f"{name} does not have its pinned SHA-256, and was refused")
    return bytes(content)


def _setting(key: str) -> str | None:
    if value := os.getenv(f"CONDA_{key.upper()}") or os.getenv(f"MAMBA_{key.upper()}"):
        return value
    for file in filter(None, (os.getenv("CONDARC"), *_SETTINGS_FILES)):
        with suppress(OSError, RuntimeError, ValueError, LookupError, TypeError, yaml.YAMLError):
            value = yaml.safe_load(Path(file).expanduser().read_bytes())[key]
            return os.path.expandvars(str(value))
    return None
