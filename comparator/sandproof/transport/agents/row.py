"""What the relay must know of an agent."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tomli

Json = dict[str, Any]
Send = Callable[[Json], None]
PROMPT = "Run the sandbox's check."
_COMMENT_OR_STRING = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


class Refused(Exception):
    """Why the probe was not run, in our own words. They hold no value from any setting."""


class Scene(NamedTuple):
    folder: Path
    # The user's folder of settings, which is only read, and the one that the agent gets instead.
    real: Path
    copy: Path
    # A temporary folder of this session's own.
    temp: Path
    url: str
    key: str
    # The one command that the stand-in will ask for.
    command: str


class Launch(NamedTuple):
    arguments: Sequence[str]
    # The variables that it starts with, and those that it has once it has read its settings.
    inherited: Mapping[str, str]
    usual: Mapping[str, str]
    # Those that differ for this session.
    changed: Mapping[str, str]
    # Each setting by which a command can leave the sandbox, given the agent's first request.
    ways_out: Callable[[Json], list[str]]
    # Why the user's own sessions may get another sandbox, each with the step that ends the doubt.
    unapplied: Sequence[tuple[str, str]] = ()
    # What it may leave outside the copy, as `Litter` takes it.
    litter: Sequence[Path] = ()
    litter_patterns: Sequence[str] = ()
    has_hooks: bool = False
    # For an agent that is driven over stdin and stdout. It returns when the turn has ended.
    drive: Callable[[Send, Iterable[Json]], None] | None = None


class Agent(NamedTuple):
    # The version that this row was written for.
    tested: str
    real_folder: Callable[[], Path]
    launch: Callable[[Scene], Launch]
    # The events that call the shell tool, or None if the request offers no such tool.
    call: Callable[[Json, str], list[Json] | None]
    # The events that end the turn.
    farewell: Sequence[Json]
    # What the tool gave, from the request after the call.
    result: Callable[[Json], object]
    # Where the settings lie within the copy.
    inner: str = ""


def read(path: Path, *, comments: bool = False) -> Json:
    """Settings in TOML or JSON. A missing file has none."""
    try:
        text = path.read_text("utf-8-sig")
        if path.suffix == ".toml":
            return tomli.loads(text)
        text = _COMMENT_OR_STRING.sub(r"\1", text) if comments else text
        found = json.loads(text.strip() or "{}")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise Refused(f"{path} cannot be read as settings")
    return found


def at(settings: object, dotted: str, kind: type = object) -> Any:
    """The value under a dotted key. If there is none of that kind: None, or an empty one."""
    for key in dotted.split("."):
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings if isinstance(settings, kind) else kind()


def without(settings: Json, *keys: str) -> Json:
    return {key: value for key, value in settings.items() if key not in keys}


def link(real: Path, copy: Path, names: Iterable[str]) -> None:
    """For what the agent only reads."""
    for name in names:
        if (real / name).exists():
            (copy / name).symlink_to(real / name)


def past_proxies(usual: Mapping[str, str]) -> dict[str, str]:
    """The variables that keep a proxy from catching requests to the stand-in."""
    if not any(re.fullmatch("(?i).*(?:https?|all)_proxy", name) for name in usual):
        return {}
    listed = usual.get("no_proxy") or usual.get("NO_PROXY")
    value = listed if listed == "*" else ",".join(filter(None, (listed, "127.0.0.1")))
    return dict.fromkeys(("NO_PROXY", "no_proxy"), value)


def folder_from(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default).absolute()
