"""What a deployment is made of, and the text of each of its files."""

import hashlib
import os
import re
import shlex
from collections.abc import Callable
from importlib.resources import files
from ipaddress import IPv4Network
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined

from sandproof.init.writing import literal
from sandproof.scaffold import wheel
from sandproof.scaffold.apis import Api
from sandproof.scaffold.writing import File
from sandproof_schema.support.errors import UsageError
from sandproof_schema.support.own_python import MOUNT_POINT, command_in
from sandproof_schema.support.urls import Url

BUNDLE = "given/project.bundle"
PYTHON = "python/mount"
WALLCLOCK_SECONDS = 3600
_IGNORE_ALL = File(b"*\n")


class Deployment(NamedTuple):
    folder: Path
    image: str
    # None: it is built from files in the folder.
    broker_image: str | None
    allowed: list[Url]
    private_addresses: list[str]
    apis: list[Api]
    project: Path | None
    mounts_python: bool = False

    @property
    def name(self) -> str:
        """Compose takes two folders of one name for one project, and would replace its tasks."""
        words = re.findall("[a-z0-9]+", self.folder.name.lower()[:30]) or ["sandbox"]
        return "-".join([*words, self._digest.hex()[:6]])

    @property
    def subnet(self) -> IPv4Network:
        """Its own, so that deployments can run side by side. It is private to their containers."""
        return IPv4Network(f"10.{128 | self._digest[3]}.{self._digest[4]}.0/24")

    @property
    def _digest(self) -> bytes:
        return hashlib.sha256(os.fsencode(self.folder)).digest()


def checked_image(option: str, text: str) -> str:
    if not re.fullmatch(r"\w[\w./:-]{0,255}(?:@sha\d+:[0-9a-f]+)?", text, re.ASCII):
        raise UsageError(f"{option} takes an image's name, such as python:3.13")
    return text


def files_of(deployment: Deployment) -> dict[str, File]:
    """By their paths in the folder. The project's bundle is git's to write."""
    filled = _filler(deployment)
    made = {
        "compose.yaml": File(filled("compose.yaml")),
        "sandproof.toml": File(filled("sandproof.toml")),
        "given/start.py": File(_template("start.py").encode(), is_given=True),
        "logs/.gitignore": _IGNORE_ALL,
        "logs/broker/": File(),
    }
    if deployment.apis:
        made["secrets.toml"] = File(filled("secrets.toml"))
        made |= {"logs/secrets/": File(), "keys/": File(mode=0o700), "keys/.gitignore": _IGNORE_ALL}
        made |= {f"keys/{api.name}": File(mode=0o600, may_exist=True) for api in deployment.apis}
    if deployment.project:
        made["task"] = File(filled("task"), 0o777)
        made |= {
            "given/.gitignore": File(b"*.bundle\n", is_given=True),
            "work/.gitignore": _IGNORE_ALL,
        }
    if deployment.mounts_python:
        made["python/.gitignore"] = _IGNORE_ALL
    if not deployment.broker_image:
        made["brokers/Dockerfile"] = File(filled("Dockerfile"))
        made[f"brokers/{wheel.NAME}"] = File(wheel.wheel())
    return made


def _filler(deployment: Deployment) -> Callable[[str], bytes]:
    """No value needs escaping in Compose's text: each was checked, and holds no $."""
    environment = Environment(
        undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters.update(literal=literal, shell=lambda path: shlex.quote(str(path)))
    values = {
        **deployment._asdict(),
        "name": deployment.name,
        "subnet": deployment.subnet,
        "seconds": WALLCLOCK_SECONDS,
        "wheel": wheel.NAME,
        "mount": f"./{PYTHON}:{MOUNT_POINT}",
        "python": command_in(MOUNT_POINT) if deployment.mounts_python else ["python3"],
        # Docker Desktop for Windows lets any user write a shared folder.
        "user": f"{os.getuid()}:{os.getgid()}" if hasattr(os, "getuid") else "1001:1001",
    }
    return lambda name: environment.from_string(_template(f"{name}.jinja")).render(values).encode()


def _template(name: str) -> str:
    return (files("sandproof.scaffold") / "templates" / name).read_text("utf-8")
