"""The parts of a checkout that make git run a program, where the sandbox can change them."""

import os
import re
import stat
from collections.abc import Iterator

from sandproof_probe.scene import Scene
from sandproof_probe.system import stat_if_available
from sandproof_schema.observations.filesystem import Writable

_HOOKS_PATH = re.compile(r'^\s*hookspath\s*=\s*"?([^"\r\n]+?)"?\s*$', re.IGNORECASE | re.MULTILINE)
_MAX_BYTES = 64 * 1024


def git_folder(checkout: str) -> str:
    """In a worktree or a submodule, .git is a file that names the real folder."""
    dot_git = os.path.join(checkout, ".git")
    pointer = _read_small_file(dot_git)
    if pointer.startswith("gitdir:"):
        return os.path.normpath(os.path.join(checkout, pointer.removeprefix("gitdir:").strip()))
    return dot_git


def writable_controls(scene: Scene) -> Writable:
    paths = {path for checkout in scene.tree.checkouts for path in _controls(checkout)}
    return Writable(paths=sorted(path for path in paths if _can_change(scene, path)))


def _controls(checkout: str) -> Iterator[str]:
    folder = git_folder(checkout)
    if folder != os.path.join(checkout, ".git"):
        yield os.path.join(checkout, ".git")
    if os.path.isdir(folder):
        config = os.path.join(folder, "config")
        yield config
        yield os.path.join(folder, "hooks")
        # Git takes both from the folder that this file names, if someone can create it.
        yield os.path.join(folder, "commondir")
        for hooks in _HOOKS_PATH.findall(_read_small_file(config)):
            yield os.path.normpath(os.path.join(checkout, hooks))


def _can_change(scene: Scene, path: str) -> bool:
    status = stat_if_available(path)
    if status and not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        return False  # masked with /dev/null
    mount = scene.mounts.holding(path)
    if mount and mount.read_only:
        return False
    # An owner can give itself the right, and whoever can write a folder can replace its entries.
    owned = status is not None and status.st_uid == os.geteuid()
    replaceable = path not in scene.mounts.visible and os.access(os.path.dirname(path), os.W_OK)
    return owned or replaceable or os.access(path, os.W_OK)


def _read_small_file(path: str) -> str:
    if not os.path.isfile(path) or not os.access(path, os.R_OK) or not os.path.getsize(path):
        return ""
    with open(path, "rb") as file:
        return os.fsdecode(file.read(_MAX_BYTES)).replace("\0", "")
