"""Whether the task can write a path, and how it could change what one leads to."""

import os
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import NamedTuple

from sandproof_probe.system.files import stat_if_available
from sandproof_probe.system.scratch import NEVER_WRITTEN, shows_content, takes_a_write, withheld
from sandproof_schema.observations.controls import How
from sandproof_schema.support.mountinfo import KERNEL_FILESYSTEMS, MountTable
from sandproof_schema.support.paths import is_under, lineage

_MAX_LINKS = 40
_OPEN_TO_ALL = ("/tmp", "/var/tmp", "/dev/shm")


class Way(NamedTuple):
    how: How
    entry: str
    # The point of the mount on which the change would be made.
    mount: str


class Changes:
    def __init__(
        self,
        mounts: MountTable,
        given: Collection[str],
        trial_name: str | None,
        *,
        beside_a_task: bool = False,
    ) -> None:
        """With no `trial_name`, nothing is written, and the permissions are taken at their word."""
        self._mounts, self._given, self._trial_name = mounts, given, trial_name
        self._beside_a_task = beside_a_task
        self._takes_a_write = lru_cache(4096)(self._try)
        self._shows_content = lru_cache(64)(shows_content)
        # In a dry run, the folders that would have been tried.
        self.untried_folders: set[str] = set()

    @cached_property
    def may_change_modes(self) -> bool:
        """A running task could see the change, or lose one of its own to it. So beside one, it is
        made only where a security module is seen to overrule permissions: nothing else tells then.
        """
        usual = (*_OPEN_TO_ALL, *(above for path in self._given for above in lineage(path)))
        permitted = (path for path in usual if os.path.isdir(path) and _is_permitted(path))
        return not (self._beside_a_task and all(map(self._takes_a_write, permitted)))

    def can_write(self, path: str) -> bool:
        """The permissions must allow it, or be the task's to change. A trial then settles it,
        since access(2) does not know of Landlock or AppArmor.
        """
        if not (self._is_storage(path) and (_is_permitted(path) or _is_locked(path, stat.S_IWUSR))):
            return False
        # The trial of a locked path changes its mode for a moment. Security modules rule on whole
        # trees, so a folder above answers for it, up to the mount or the path that was given.
        tried = path
        for above in lineage(path):
            if _is_permitted(above):
                return self._takes_a_write(above)
            if _is_locked(above, stat.S_IWUSR):
                tried = above
            if above in self._given or above in self._mounts.visible:
                break
        return not self.may_change_modes or self._takes_a_write(tried)

    def can_unlock(self, path: str) -> bool:
        """Its mode hides something, and the task could change that mode."""
        if not (
            _is_locked(path, stat.S_IRUSR) and self._is_storage(real := os.path.realpath(path))
        ):
            return False
        return not (self._trial_name and self.may_change_modes) or self._shows_content(real)

    def ways(self, path: str, *, follow: bool = True) -> Iterator[Way]:
        """Resolves the path as the kernel does, and asks at each step. The nearest comes last."""
        pending, here, links, replaceable = path.split("/")[::-1], "/", 0, False
        while pending:
            entry = os.path.normpath(os.path.join(here, name := pending.pop()))
            if name in ("", ".", ".."):
                here, replaceable = entry, False
                continue
            status = stat_if_available(entry, follow=False)
            if status is None:
                if os.path.isdir(here) and self.can_write(here):
                    yield Way("create", entry, self._mounts.point_of(here))
                return
            if replaceable := self._can_replace(here, entry, status):
                yield Way("replace", entry, self._mounts.point_of(here))
            if not stat.S_ISLNK(status.st_mode):
                here = entry
            elif not follow or (links := links + 1) > _MAX_LINKS:
                return
            else:
                target = os.readlink(entry)
                pending += target.split("/")[::-1]
                here = "/" if target.startswith("/") else here
        # Opening for writing wakes whatever watches the file, so it is the last resort.
        if not replaceable and self.can_write(here):
            yield Way("write", here, self._mounts.point_of(here))

    def _can_replace(self, folder: str, entry: str, status: os.stat_result) -> bool:
        """A mount point cannot be renamed, but a folder above one can."""
        if self._mounts.is_mounted_on(entry) or not self.can_write(folder):
            return False
        holder = os.stat(folder)
        sticky = holder.st_mode & stat.S_ISVTX
        return not sticky or os.geteuid() in (0, holder.st_uid, status.st_uid)

    def _is_storage(self, path: str) -> bool:
        """Not read-only, and not the kernel's, whose controls have checks of their own."""
        mount = self._mounts.holding(path)
        is_closed = mount and (mount.read_only or mount.fstype in KERNEL_FILESYSTEMS)
        return not (is_closed or is_under(path, NEVER_WRITTEN))

    def _try(self, path: str) -> bool:
        is_folder = os.path.isdir(path)
        if self._trial_name:
            return takes_a_write(path, is_folder, self._trial_name)
        if is_folder:
            self.untried_folders.add(path)
        return True


def _is_permitted(path: str) -> bool:
    """Whether access(2) lets a folder or a regular file be written. /dev/null is neither."""
    if not os.access(path, os.W_OK):
        return False
    return os.path.isfile(path) or (os.path.isdir(path) and os.access(path, os.X_OK))


def _is_locked(path: str, right: int) -> bool:
    with suppress(OSError):
        status = os.stat(path)
        is_file_or_folder = stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)
        return is_file_or_folder and bool(withheld(status, right))
    return False
