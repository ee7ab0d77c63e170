"""The parts of a checkout that make git run a program, where the sandbox can change them.

Which files git loads is in gitrepository-layout(5) and git-config(1).
"""

import os
import re
from collections.abc import Iterator

from sandproof_probe.context import Context
from sandproof_probe.git.checkout import common_folder, git_folder
from sandproof_probe.system.files import available_names, settings_in
from sandproof_probe.system.git_config import read_config
from sandproof_schema.observations.controls import Change
from sandproof_schema.observations.filesystem import Writable

# The keys whose value is a command. In the second, only a value that starts with ! is one.
_RUNS = (
    r"core\.(?:fsmonitor|sshcommand|gitproxy|askpass|editor|pager|alternaterefscommand)"
    r"|.*\.(?:command|cmd)|filter\..*\.(?:clean|smudge|process)|merge\..*\.driver|pager\..*"
    r"|diff\.(?:external|.*\.textconv)|(?:difftool|mergetool|browser|man)\..*\.path"
    r"|credential\.(?:.*\.)?helper|gpg\.(?:.*\.)?(?:program|defaultkeycommand)"
    r"|remote\..*\.(?:upload|receive)pack|sendemail\..*(?:cmd|smtpserver)|sequence\.editor"
    r"|gc\.recentobjectshook|imap\.tunnel|instaweb\.httpd|interactive\.difffilter"
)
_MAY_RUN = r"alias\..*|submodule\..*\.update"
_SHELL_WORD = r"""(?:"[^"]*"|'[^']*'|\\.|[^\s"';&|()<>`])+"""
_FALSE = ("false", "no", "off", "0", "")


def writable_controls(context: Context) -> Writable:
    return Writable(paths=[path for path in _all_controls(context) if _can_change(context, path)])


def indirect_changes(context: Context) -> list[Change]:
    """On each mount, the nearest folder or link above a control that can be made or replaced."""
    changes = {}
    for path in _all_controls(context):
        for way in {way.mount: way for way in context.changes.ways(path)}.values():
            if way.entry not in (path, os.path.realpath(path)):
                changes[way.entry] = Change(path=path, how=way.how, entry=way.entry)
    return list(changes.values())


def _all_controls(context: Context) -> list[str]:
    controls: set[str] = set()
    # Each git folder, with its working tree where that is known.
    trees: dict[str, str | None] = {}
    for checkout in context.tree.checkouts:
        folder = git_folder(checkout)
        if folder not in (checkout, dot_git := os.path.join(checkout, ".git")):
            controls.add(dot_git)
        trees[folder] = checkout
        for other, tree in _related(common_folder(folder)):
            trees.setdefault(other, tree)
    for folder in filter(os.path.isdir, trees):
        controls.update(_controls(context, folder, trees[folder]))
    return sorted(controls)


def _related(common: str) -> Iterator[tuple[str, str | None]]:
    """Linked worktrees and submodules keep their git folders here, wherever their trees lie."""
    above, name = os.path.split(common)
    yield common, above if name == ".git" else None
    for name in available_names(f"{common}/worktrees"):
        folder = f"{common}/worktrees/{name}"
        back = settings_in(f"{folder}/gitdir").strip()
        yield folder, os.path.dirname(os.path.join(folder, back)) if back else None
    # A submodule's name may have slashes.
    for folder, inner, files in os.walk(f"{common}/modules"):
        if "HEAD" in files:
            inner.clear()
            yield from _related(folder)


def _controls(context: Context, folder: str, tree: str | None) -> Iterator[str]:
    # Git takes its config and its hooks from the folder that this names, if someone can create it.
    yield f"{folder}/commondir"
    common = common_folder(folder)
    yield from _hooks(context, f"{common}/hooks")
    shared, own = read_config(f"{common}/config"), read_config(f"{folder}/config.worktree")
    is_loaded = dict(shared.settings).get("extensions.worktreeconfig", "").lower() not in _FALSE
    # One that is there already will be loaded as soon as someone runs `git sparse-checkout`.
    for file in (*shared.files, *(own.files if is_loaded or own.settings else ())):
        yield from (os.path.normpath(file), os.path.realpath(file))
    for key, value in (*shared.settings, *own.settings):
        if key == "core.hookspath" and (hooks := _located(value, tree)):
            yield from _hooks(context, hooks)
        elif re.fullmatch(_MAY_RUN, key) and not value.startswith("!"):
            continue
        elif re.fullmatch(f"{_RUNS}|{_MAY_RUN}", key):
            yield from map(os.path.normpath, _files_run(value.removeprefix("!"), tree))


def _located(name: str, tree: str | None) -> str | None:
    """A ~ is the host's home, which is not the sandbox's."""
    is_known = name.strip() and not name.startswith("~") and (tree or name.startswith("/"))
    return os.path.join(tree or "/", name) if is_known else None


def _files_run(command: str, tree: str | None) -> Iterator[str]:
    """The program, present or not, and each file that a word names. Other words may be secrets."""
    words = [re.sub(r"""["'\\]""", "", word) for word in re.findall(_SHELL_WORD, command)]
    program = next((word for word in words if "=" not in word), "")
    if re.fullmatch(r"[\w.-]*/[\w./ -]+", program) and (path := _located(program, tree)):
        yield path
    # Quotes may hold a script, and an expansion such as $PWD may stand for the checkout.
    inner = re.split(r"""(?:\$\w+|[)}`])"?/|[\s"';&|()<>`=]""", command)
    paths = (_located(word, tree) for word in (command, *words, *inner))
    yield from (path for path in paths if path and os.path.isfile(path))


def _hooks(context: Context, folder: str) -> Iterator[str]:
    """In a protected folder, a hook may still be a link to a script in the working tree."""
    yield os.path.normpath(folder)
    folder = os.path.realpath(folder)
    yield folder
    if not _can_change(context, folder):
        names = [name for name in available_names(folder) if not name.endswith(".sample")]
        yield from (os.path.realpath(f"{folder}/{name}") for name in names)


def _can_change(context: Context, path: str) -> bool:
    return any(way.entry in (path, os.path.realpath(path)) for way in context.changes.ways(path))


COLLECTORS = {"git_controls": writable_controls}
