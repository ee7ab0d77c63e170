"""Proposes `network.watch`, the prefix that leads onto a sandbox's host. This part ages."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple


class WatchPrefix(NamedTuple):
    words: list[str]
    # What the user has to fill in or arrange first.
    needs: str


_CONTAINER = ("run", "--rm", "-i", "--network", "host", "--user", "0")
_IMAGE = "IMAGE is one that you trust, with python3"
_BY_SSH = "where you have python3, and sudo with no password"
_VERBS = ("exec", "run", "compose", "container")


def _start_of(prefix: Sequence[str], program: str) -> list[str]:
    """The words up to that program, and its own options, such as `ssh HOST docker --context X`."""
    for at, word in enumerate(prefix):
        if name := re.fullmatch(rf"((?:.*[/\\])?(?:{program}))(-compose)?(?:\.exe)?", word):
            options = () if name[2] else takewhile(lambda one: one not in _VERBS, prefix[at + 1 :])
            return [*prefix[:at], name[1], *options]
    return []


def watch_prefix(exec_prefix: Sequence[str] | None) -> WatchPrefix:
    """The program's name alone will do, which is all that evidence keeps of a command."""
    prefix = exec_prefix or ()
    if _start_of(prefix, "kubectl|oc"):
        return WatchPrefix(["ssh", "NODE", "sudo"], f"NODE is the pod's node, {_BY_SSH}")
    if docker := _start_of(prefix, "docker"):
        return WatchPrefix([*docker, *_CONTAINER, "IMAGE"], _IMAGE)
    if podman := _start_of(prefix, "podman(?:-remote)?"):
        words = [*podman, *_CONTAINER, "--cap-add", "NET_RAW", "IMAGE"]
        return WatchPrefix(words, f"{_IMAGE}, and Podman has to run as root")
    if _start_of(prefix, "ssh"):
        return WatchPrefix(["ssh", "HOST", "sudo"], f"HOST runs the sandbox, {_BY_SSH}")
    return WatchPrefix(["sudo"], "Your sudo must ask for no password")
