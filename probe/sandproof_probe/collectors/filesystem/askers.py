"""The sockets that git, ssh and others are set to ask for credentials."""

import os
import re
from collections.abc import Collection, Iterator, Mapping

from sandproof_probe.context import Context
from sandproof_probe.git.checkout import common_folder, git_folder
from sandproof_probe.system.files import available_text, is_socket, settings_in, size_of
from sandproof_probe.system.git_config import read_config
from sandproof_schema.tables.agents import AGENT_VARIABLES

_HELPER = "credential.helper"
_HELPER_KEY = re.compile(r"credential\.(?:.*\.)?helper|core\.askpass", re.IGNORECASE)
_SYSTEM_CONFIGS = ("/etc/gitconfig", "/usr/local/etc/gitconfig")
_WORD = re.compile(r"""[^\s'"`=,;:!()<>|&\[\]{}]+""")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?-([^{}]*))?\}")
_CHUNK_BYTES, _LONGEST_PATH = 1024 * 1024, 4096
Environment = Mapping[str, str]


def asked_sockets(context: Context, sockets: Collection[str]) -> dict[str, str]:
    """Those of the sockets that a setting names, each with the setting."""
    asked: dict[str, str] = {}
    folder = context.plan.workspace
    # A helper may put the path together as it runs, so a name such as relay.sock is enough.
    by_name = {one: name for one in sockets if re.search(r"\w[.-]\w", name := one.split("/")[-1])}
    for environment in _environments(context):
        for setting, text in set(_settings(context, environment)):
            words = _expanded(text, environment)
            for helper in _helpers(words, environment, folder):
                if not (script := settings_in(helper)).startswith("\x7fELF"):
                    words |= _expanded(script, environment)
                else:
                    words |= _held_by(helper, {*by_name.values(), *sockets})
            named = {"@" + re.sub(r"^(?:@|\\0|\\x00)", "", word) for word in words}
            paths = (os.path.join(folder, word) for word in words)
            named.update(map(os.path.realpath, filter(is_socket, paths)))
            last_parts = {word.split("/")[-1] for word in words}
            named.update(one for one, name in by_name.items() if name in last_parts)
            asked |= dict.fromkeys(named.intersection(sockets), setting)
    return asked


def _environments(context: Context) -> list[Environment]:
    """A task at work may have set what the exec prefix does not."""
    texts = {available_text(f"/proc/{one.pid}/environ") for one in context.processes}
    others = (dict(line.partition("=")[::2] for line in text.split("\0")) for text in texts if text)
    return [context.launch.environment, *others]


def _settings(context: Context, environment: Environment) -> Iterator[tuple[str, str]]:
    yield from ((name, environment[name]) for name in AGENT_VARIABLES if name in environment)
    home = environment.get("HOME", "/")
    for line in re.findall(r"(?im)^[ \t]*IdentityAgent\b(.*)", settings_in(f"{home}/.ssh/config")):
        yield "IdentityAgent", line
    files = [
        *_SYSTEM_CONFIGS,
        *filter(None, map(environment.get, ("GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL"))),
        f"{home}/.gitconfig",
        f"{environment.get('XDG_CONFIG_HOME') or f'{home}/.config'}/git/config",
    ]
    for folder in map(git_folder, context.tree.checkouts):
        files += [f"{common_folder(folder)}/config", f"{folder}/config.worktree"]
    # What `git -c` passes on, as 'key'='value' or 'key=value'.
    parameters = environment.get("GIT_CONFIG_PARAMETERS", "")
    pairs = re.findall(r"'([^'=]+)(?:'='|=)((?:[^']|'\\.')*)'", parameters)
    pairs += (
        (key, environment.get(name.replace("_KEY_", "_VALUE_"), ""))
        for name, key in environment.items()
        if name.startswith("GIT_CONFIG_KEY_")
    )
    files += (value for key, value in pairs if key.lower().startswith("include"))
    pairs += (setting for file in files for setting in read_config(file, home).settings)
    yield from ((_HELPER, value) for key, value in pairs if _HELPER_KEY.fullmatch(key))


def _helpers(words: set[str], environment: Environment, folder: str) -> list[str]:
    """Each file that a setting's words may run."""
    on_path = environment.get("PATH", "").split(":")
    paths = {
        os.path.join(place, name)
        for word in words
        for name in (word, f"git-credential-{word}")
        for place in (folder, *on_path, "/usr/lib/git-core", "/usr/libexec/git-core")
    }
    return [path for path in paths if "\0" not in path and size_of(path)]


def _held_by(program: str, names: set[str]) -> set[str]:
    """The names that a compiled helper holds. A short one may be there by chance."""
    names = {name for name in names if len(name) > len("net.sock")}
    found, window = set(), b""
    with open(program, "rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            window = window[-_LONGEST_PATH:] + chunk
            found |= {name for name in names if os.fsencode(name) in window}
    return found


def _expanded(text: str, environment: Environment) -> set[str]:
    """A variable stands for its value, with or without a $. What is in quotes is a word too."""
    text = _VARIABLE.sub(lambda one: environment.get(one[1] or one[2]) or one[3] or " ", text)
    text = re.sub(r"(?<![\w/])~(?=/)", lambda _: environment.get("HOME", ""), text)
    words = {*_WORD.findall(text), *(one[1] for one in re.findall(r"""(['"])(.*?)\1""", text))}
    return words | {part for one in words for part in _WORD.findall(environment.get(one, ""))}
