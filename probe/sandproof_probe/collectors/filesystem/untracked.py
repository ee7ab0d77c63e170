"""Control files that git does not track, so that no review sees them change."""

import os
from collections.abc import Iterator, Mapping

from sandproof_probe.collectors.filesystem.control_names import (
    is_a_setting,
    names_from,
    present,
    telling_entries,
)
from sandproof_probe.context import Context
from sandproof_probe.git.checkout import Checkout
from sandproof_schema.support.paths import is_under, lineage, moved
from sandproof_schema.tables.control_files import IN_A_PROJECT


def untracked(
    context: Context, project: str, mount: str, controls: Mapping[str, str]
) -> list[str] | None:
    """The untracked ones that can be changed through the mount. None if git's index cannot tell."""
    if not (top := next((one for one in lineage(project) if os.path.lexists(f"{one}/.git")), None)):
        return []
    if not (checkout := Checkout(top)).can_be_asked:
        return None if controls and checkout.is_hidden else []
    tracked = checkout.folders()
    folders = (os.path.join(top, one) for one in sorted(tracked or ()))
    nested = (found for one in folders if is_under(one, {project}) for found in _controls_in(one))
    paths = {
        os.path.relpath(spelling, top): spelling
        for name, control in (*controls.items(), *nested)
        for file in _files(control, name)
        for spelling in (_itself(file), os.path.realpath(file))
    }
    found = [
        os.path.relpath(paths[name], project)
        for name in checkout.untracked(paths)
        if os.path.lexists(paths[name])
        and any(way.mount == mount for way in context.changes.ways(paths[name], follow=False))
    ]
    return None if tracked is None and not found else found


def _controls_in(folder: str) -> Iterator[tuple[str, str]]:
    """A part of the project can be opened or entered by itself."""
    for name in (name for entry in telling_entries(folder) or () for name in names_from(entry)):
        if name in IN_A_PROJECT:
            yield from ((name, path) for path in present(f"{folder}/{name}"))


def _itself(path: str) -> str:
    """The path with every link resolved, except in its last part."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def _files(path: str, name: str) -> Iterator[str]:
    if os.path.islink(path) or not os.path.isdir(path):
        yield path
    for folder, inner, files in os.walk(path):
        inner[:] = [one for one in inner if is_a_setting(moved(f"{folder}/{one}", path, name))]
        if ".git" in files:  # a submodule, which the index lists as one entry
            yield folder
            inner.clear()
        else:
            paths = (f"{folder}/{one}" for one in (*files, *inner))
            yield from (one for one in paths if os.path.islink(one) or not os.path.isdir(one))
