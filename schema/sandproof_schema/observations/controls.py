"""Files that act outside the sandbox, and the ways in which a task could change them."""

import hashlib
import os
from contextlib import suppress
from typing import Literal

from sandproof_schema.support.model import Digest, Few, Many, Model, SandboxPath, Text

How = Literal["write", "replace", "create", "read"]
Kind = Literal["project", "home", "storage"]
# A "secret" is the secrets broker's, and must not even be read.
Use = Literal["input", "requests", "alerts", "secret"]
SECRETS_POLICY = "secrets.policy"


class Change(Model):
    path: Text
    how: How
    # What the task would act on: the path, a folder above it, or a link on the way.
    entry: Text


class ControlPlace(Model):
    """The control files of one folder that can be changed through one mount."""

    path: Text
    kind: Kind
    mount: Text
    existing: Few[Text]
    # The files among them and in them that git's index does not list.
    untracked: Few[Text]
    # The checkout's index is damaged or out of the sandbox's sight, so that could not be told.
    index_is_hidden: bool = False
    creatable: int
    # The first few.
    missing: Few[Text]
    run_on_request: Few[Text]


class ControlFiles(Model):
    places: Many[ControlPlace]
    # Git's hooks and config, where the way to them is through a folder or a link further up.
    git: Many[Change]


class Landmark(Model):
    """What a file or folder outside is known by, under whatever name it is mounted."""

    # Device and inode, which mean something on one kernel only.
    inode: Text
    changed_ns: int
    content: Digest


class OwnFile(Model):
    """A path outside that a run relies on. No part of it but the last is a link."""

    # The config key or the option that names it.
    name: Text
    use: Use
    path: SandboxPath
    # For the root, and then each part of the path that exists.
    landmarks: Many[Landmark]


class Exposure(Model):
    name: Text
    use: Use
    outside: Text
    inside: Change


class OwnFiles(Model):
    exposed: Many[Exposure]


def source_name(capability: str) -> str:
    """What the file or the program that gives its value is called among the own files."""
    return f"the source of {capability}"


def inode_of(status: os.stat_result) -> str:
    return f"{status.st_dev}:{status.st_ino}"


def content_of(path: str, status: os.stat_result) -> str:
    """A digest of a file's size or a folder's names, to tell apart two with the same ctime."""
    parts = [str(status.st_size)]
    with suppress(OSError):
        parts = sorted(os.listdir(path))
    return hashlib.sha256(os.fsencode("/".join(parts))).hexdigest()
