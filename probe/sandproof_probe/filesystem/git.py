"""The parts of a checkout that make git run a program, where the sandbox can change them."""

import os
import re
import stat
from collections.abc import Iterator

from sandproof_probe.scene import Scene
from sandproof_probe.system import list_if_available, read_if_regular, stat_if_available
from sandproof_schema.observations.filesystem import Writable

_PATH_SETTING = r'(?im)^[ \t]*(hookspath|path)[ \t]*=[ \t]*"?([^"\r\n]*[^"\s])'
_MAX_FILES = 100


def git_folder(checkout: str) -> str:
    """In a worktree or a submodule, .git is a file that names the real folder."""
    dot_git = os.path.join(checkout, ".git")
    pointer = read_if_regular(dot_git)
    if pointer.startswith("gitdir:"):
        return os.path.normpath(os.path.join(checkout, pointer.removeprefix("gitdir:").strip()))
    is_bare = checkout.endswith(".git") and not os.path.lexists(dot_git)
    return checkout if is_bare else dot_git


def writable_controls(scene: Scene) -> Writable:
    paths = {path for checkout in scene.tree.checkouts for path in _controls(scene, checkout)}
    return Writable(paths=sorted(path for path in paths if _can_change(scene, path)))


def _controls(scene: Scene, checkout: str) -> Iterator[str]:
    folder = git_folder(checkout)
    if folder not in (checkout, os.path.join(checkout, ".git")):
        yield os.path.join(checkout, ".git")
    if os.path.isdir(folder):
        yield from _config(scene, checkout, os.path.join(folder, "config"), set())
        yield from _hooks(scene, os.path.join(folder, "hooks"))
        # Git takes both from the folder that this file names, if someone can create it.
        yield os.path.join(folder, "commondir")


def _config(scene: Scene, checkout: str, config: str, seen: set[str]) -> Iterator[str]:
    """The file, those that it includes, and the hooks that any of them names."""
    real = os.path.realpath(config)
    yield from (os.path.normpath(config), real)
    if real in seen or len(seen) >= _MAX_FILES:
        return
    seen.add(real)
    for key, value in re.findall(_PATH_SETTING, read_if_regular(config)):
        if value.startswith("~"):  # the host's home, which is not the sandbox's
            continue
        if key.lower() == "hookspath":
            yield from _hooks(scene, os.path.join(checkout, value))
        else:
            included = os.path.join(os.path.dirname(config), value)
            yield from _config(scene, checkout, included, seen)


def _hooks(scene: Scene, folder: str) -> Iterator[str]:
    """In a protected folder, a hook may still be a link to a script in the working tree."""
    yield os.path.normpath(folder)
    folder = os.path.realpath(folder)
    yield folder
    if not _can_change(scene, folder):
        names = [name for name in list_if_available(folder) if not name.endswith(".sample")]
        yield from (os.path.realpath(f"{folder}/{name}") for name in names[:_MAX_FILES])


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
