"""Makes a Podman container anew.

Podman has no command for that: `restart` keeps /dev/shm, and `container clone` drops settings
such as `--network none`, `--read-only` and `--cap-drop`.
"""

import json
import os
import re
import secrets
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from sandproof_schema.support.errors import SandproofError

Container = dict[str, Any]
# Podman makes these up for each container, or rewrites them when it starts.
_UNSTEADY = {"Annotations", "CreateCommand", "Hostname", "OomScoreAdj", "Tmpfs", "Ulimits"}
# Variables, with those from `--secret` last.
_ADDED_AT_THE_START = re.compile(r"(?:HOME|HOSTNAME|container_uuid)=|[^=]*=\*{7}$")
_ID = re.compile(r"\b[0-9a-f]{64}\b")


def recreate(podman: Sequence[str], name: str) -> None:
    """The old container is deleted only once the new one runs. Until then each step is undone."""
    call = partial(_call, podman)
    old = _inspected(podman, name)
    name, spare = old["Name"], f"{old['Name']}-{secrets.token_hex(4)}"
    with ExitStack() as undo:
        if old["State"]["Running"]:
            undo.callback(call, "start", old["Id"], check=False)
        call("create", f"--name={spare}-new", *_arguments(old))
        new = _inspected(podman, f"{spare}-new")
        undo.callback(call, "rm", "--force", "--ignore", new["Id"], check=False)
        was, now = _settings(old), _settings(new)
        if changed := sorted(key for key in was | now if was.get(key) != now.get(key)):
            raise SandproofError(
                f"{name} was left as it is, since a new one would differ in {', '.join(changed)}. "
                "Use the folder and the variables that it was made with"
            )
        # To stop one that has --rm would delete it, so that one runs on until the end.
        if not old["HostConfig"]["AutoRemove"]:
            call("stop", old["Id"])
        for one, before, after in ((old, name, f"{spare}-old"), (new, f"{spare}-new", name)):
            call("rename", one["Id"], after)
            undo.callback(call, "rename", one["Id"], before, check=False)
        call("start", new["Id"])
        if not _inspected(podman, new["Id"])["State"]["Running"]:
            raise SandproofError(f"{name} was kept, since a new one ended at once")
        undo.pop_all()
    # Nothing is undone from here on, since a failure may have taken the old one all the same.
    call("rm", "--force", "--ignore", old["Id"])


def _call(podman: Sequence[str], *words: str, check: bool = True) -> bytes:
    """Its errors are not passed on, since they can quote a secret of the command line."""
    is_for_a_shell = "ssh" in map(os.path.basename, podman)
    argv = [*podman, *(map(shlex.quote, words) if is_for_a_shell else words)]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if check and done.returncode:
        raise SandproofError(f"`podman {words[0]}` exited with status {done.returncode}")
    return done.stdout


def _inspected(podman: Sequence[str], name: str) -> Container:
    found: list[Container] = json.loads(_call(podman, "inspect", "--type=container", name))
    return found[0]


def _arguments(container: Container) -> Iterator[str]:
    """Those that it was made with, less its name, what deletes and what only `run` takes."""
    words, command = (container["Config"].get(key) or [] for key in ("CreateCommand", "Cmd"))
    verb = next((at for at, word in enumerate(words) if word in ("run", "create")), None)
    if verb is None:
        raise SandproofError(
            f"no `podman run` made {container['Name']}. Reset it with the program that did"
        )
    end = len(words) - len(command) * (words[-len(command) :] == command)
    options = iter(words[verb + 1 : end])
    for word in options:
        if word == "--name":
            next(options)
        elif re.fullmatch("-[dit]+", word):
            yield from (f"-{flag}" for flag in word[1:].replace("d", ""))
        elif word.partition("=")[0] not in ("--name", "--replace", "--detach", "--sig-proxy"):
            yield word
    yield from words[end:]


def _settings(container: Container) -> dict[str, str]:
    """By name, as text that is the same for two containers that are set up alike."""
    config, host = container["Config"], container["HostConfig"]
    settings = {
        **host,
        **config,
        "Env": [one for one in config["Env"] if not _ADDED_AT_THE_START.match(one)],
        "Image": container["Image"],
        # A mode such as pasta is listed among them, but only until the start.
        "Networks": [
            *{*(container["NetworkSettings"].get("Networks") or ())} - {host["NetworkMode"]}
        ],
    }
    return {
        key: _ID.sub("ID", _in_order(value)) if key in ("Binds", "LogConfig") else _in_order(value)
        for key, value in settings.items()
        if key not in _UNSTEADY
    }


def _in_order(value: object) -> str:
    return json.dumps(sorted(value, key=str) if isinstance(value, list) else value, sort_keys=True)
