"""The registries that the sandbox's package tools use. Only host and port are kept."""

import glob
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

from sandproof_probe.system.files import settings_in
from sandproof_schema.observations.network import Registry
from sandproof_schema.support.urls import Url, split_url
from sandproof_schema.tables import registries as table

_SETTING = re.compile(r"""[\s"']*([@\w:][@\w:.-]*)["']?(?:[=:]?\s|=|:$)""")
_CONTINUATION = re.compile(r"""[\s"'-]+https?://""", re.IGNORECASE)
# GOPROXY joins its entries with , or |, and a password may hold either.
_URL = re.compile(r"""https?://(?:(?![,|](?:https?://|(?:direct|off)$))[^\s"'])+""", re.IGNORECASE)
# What stands before the slash may be part of a login.
_AT_SIGN_IN_PATH = re.compile(r"\w+://[^/?#]*[/?#].*(?<!/)@")
_SOURCE_BYTES = 256 * 1024
# Of each tool below one prefix, as with several versions of Python.
_MOST_COPIES = 8


def registries(environment: Mapping[str, str], workspace: str) -> list[Registry]:
    """One for each host, with the first setting or tool that names it."""
    found: dict[str, Registry] = {}
    for source, value in (
        *_in_variables(environment),
        *_in_files(environment, workspace),
        *_built_in(environment, workspace),
    ):
        for url in _urls(value):
            found.setdefault(url.host, Registry(url=url, source=source))
    return list(found.values())


def _in_variables(environment: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for name, value in sorted(environment.items()):
        if "://" in value and re.fullmatch(table.VARIABLES, name.upper()):
            yield name, value


def _in_files(environment: Mapping[str, str], workspace: str) -> Iterator[tuple[str, str]]:
    home = environment.get("HOME", "/")
    paths = [
        *(environment[name] for name in table.FILE_VARIABLES if name in environment),
        *(f"{workspace.rstrip('/')}/{name}" for name in table.PROJECT_FILES),
        *(f"{home.rstrip('/')}/{name}" for name in table.HOME_FILES),
        *table.SYSTEM_FILES,
    ]
    for path in dict.fromkeys(paths):
        with suppress(OSError):
            yield from ((path, value) for value in values_in(settings_in(path)))


def _built_in(environment: Mapping[str, str], workspace: str) -> Iterator[tuple[str, str]]:
    """The tools' default registries. They count whatever is set, as a task can override that."""
    on_the_path = (one.rstrip("/") for one in environment.get("PATH", "").split(":"))
    prefixes = (
        *(os.path.dirname(folder) for folder in on_the_path if folder.startswith("/")),
        *(f"{environment.get('HOME', '')}/.local", f"{workspace.rstrip('/')}/.venv"),
        *(sys.base_prefix, *table.SYSTEM_PREFIXES),
    )
    for prefix in filter(os.path.isdir, dict.fromkeys(prefixes)):
        for tool in table.BUILT_IN:
            patterns = (os.path.join(glob.escape(prefix), one) for one in tool.files)
            for path in islice((one for p in patterns for one in glob.iglob(p)), _MOST_COPIES):
                with suppress(OSError):
                    if named := re.search(tool.url, settings_in(path, _SOURCE_BYTES)):
                        yield path, named[1]


def values_in(text: str) -> Iterator[str]:
    """The lines that set a registry, in INI, TOML or YAML. A value may run over several."""
    wanted = False
    for line in text.removeprefix("\ufeff").splitlines():
        setting = re.sub(r"(^|\s)[#;].*", "", line)
        if key := _SETTING.match(setting):
            wanted = bool(re.fullmatch(table.KEYS, key[1].lower().replace("_", "-").rstrip(":")))
        if wanted and (key or _CONTINUATION.match(setting)):
            yield setting


def _urls(value: str) -> Iterator[Url]:
    for text in _URL.findall(value):
        with suppress(ValueError):
            if not _AT_SIGN_IN_PATH.match(text):
                yield split_url(text)[0].model_copy(update={"path": "/"})
