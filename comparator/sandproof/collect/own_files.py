"""The paths on this machine that a run relies on, described so that the probe can know them."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sandproof.collect.allowlist.named import paths_behind
from sandproof.collect.logs.rotation import namesakes
from sandproof.config import Config
from sandproof_schema.observations.controls import (
    SECRETS_POLICY,
    Landmark,
    OwnFile,
    Use,
    content_of,
    inode_of,
    source_name,
)
from sandproof_schema.support.errors import UsageError
from sandproof_schema.support.paths import lineage
from sandproof_schema.support.settings import read_tables

_SCRIPTS_AND_SETTINGS = (".sh", ".py", ".js", ".mjs", ".rb", ".json", ".toml", ".yaml", ".yml")
# What Compose reads unasked. It makes whatever container they describe.
COMPOSE_FILES = [
    f"{name}{part}.{ending}"
    for name in ("compose", "docker-compose")
    for part in ("", ".override")
    for ending in ("yaml", "yml")
]
_MAX_PATH = 900


def own_files(config: Config) -> list[OwnFile]:
    routes = {
        (name, use, route)
        for name, use, path in _named(config)
        for route in _routes(os.path.join(os.getcwd(), path), set())
    }
    return [
        OwnFile(name=name, use=use, path=path, landmarks=list(_landmarks(path)))
        for name, use, path in sorted(routes)
    ]


def relied_on(config: Config) -> Iterator[Path]:
    """Each file that the config names or its commands mention, and what a log keeps beside it."""
    for _, command, start in _commands(config):
        yield from _files_among(command, start)
    for _, use, path in _named(config._replace(protected=())):
        yield path
        if use in ("requests", "alerts"):
            yield from (Path(f"{path}.head"), *namesakes(path))


def _commands(config: Config) -> Iterator[tuple[str, list[str], Path]]:
    """Each key's command, with the folder that it starts in."""
    for key in ("exec", "reset", "upload", "image"):
        if isinstance(command := getattr(config.policy.sandbox, key), list):
            yield f"sandbox.{key}", command, config.sandbox_folder
    if agent := config.policy.sandbox.agent:
        yield "sandbox.agent", [agent], config.sandbox_folder
    for key in ("broker_exec", "watch"):
        if command := getattr(config.policy.network, key):
            yield f"network.{key}", command, config.folder


def _named(config: Config) -> Iterator[tuple[str, Use, Path]]:
    policy, folder = config.policy, config.folder
    yield "sandproof", "input", Path(__file__).parents[1]
    yield from ((name, "input", path) for name, path in config.protected)
    for name, command, start in _commands(config):
        yield from ((name, "input", path) for path in _run_by(command, start))
    if isinstance(printer := policy.network.policy, list):
        paths = [*_program(printer, folder), *_files_among(printer[1:], folder)]
    else:
        paths = paths_behind(config)
    yield from (("network.policy", "input", path) for path in paths)
    if policy.secrets and policy.secrets.policy:
        yield from _of_the_secrets_broker(folder / os.path.expanduser(policy.secrets.policy))
    uses: tuple[Use, ...] = ("requests", "alerts")
    for table in ("logs", "secrets"):
        for use in uses:
            name, source = f"{table}.{use}", getattr(getattr(policy, table), use, None)
            if isinstance(source, str):
                yield name, use, folder / os.path.expanduser(source)
            elif source:
                yield from ((name, "input", path) for path in _program(source, folder))
                yield from ((name, use, path) for path in _files_among(source[1:], folder))


def _of_the_secrets_broker(policy: Path) -> Iterator[tuple[str, Use, Path]]:
    """No key is opened. If the policy cannot be read, it is left out too, and that is a gap."""
    with suppress(UsageError, TypeError, ValueError, LookupError):
        # Not with the secrets broker's model, which would refuse a newer release's keys.
        for one in read_tables(policy).get("capabilities", ()):
            name, folder = source_name(one["name"]), policy.parent
            if "file" in one:
                yield name, "secret", folder / one["file"]
            else:
                programs = [*_run_by(one["command"], folder)] or [folder / one["command"][0]]
                yield from ((name, "input", path) for path in programs)
            if "ca_file" in one:
                yield f"the ca_file of {one['name']}", "input", folder / one["ca_file"]
        yield SECRETS_POLICY, "secret", policy


def _program(command: list[str], folder: Path) -> Iterator[Path]:
    for word in command[:1]:
        if found := word if "/" in word else shutil.which(word):
            yield folder / found


def _run_by(command: list[str], folder: Path) -> Iterator[Path]:
    """The program, and the scripts and settings that it is given."""
    yield from _program(command, folder)
    if "up" in command and any(word.endswith("compose") for word in command):
        yield from _files_among(COMPOSE_FILES, folder)
    # What bubblewrap binds in is meant for the task.
    binds = (at for at, word in enumerate(command) if word.startswith("--") and "bind" in word)
    bound = {at + step for at in binds for step in (1, 2)}
    arguments = [word for at, word in enumerate(command) if at and at not in bound]
    for path in _files_among(arguments, folder):
        if path.suffix in ("", *_SCRIPTS_AND_SETTINGS) or os.access(path, os.X_OK):
            yield path


def _files_among(arguments: list[str], folder: Path) -> Iterator[Path]:
    """Also in `--file=PATH` and in a shell's line. Only what exists: a word may be a secret."""
    for argument in arguments:
        words = (word.strip("'\";&|()<") for word in argument.split())
        for word in {argument, argument.partition("=")[2], *words}:
            if os.path.isfile(path := folder / os.path.expanduser(word)):
                yield path


def _routes(path: str, links: set[str]) -> Iterator[str]:
    """Where the path leads, and each link on the way, since a new target would do as well."""
    yield _nameable(os.path.realpath(path))
    for step in lineage(path):
        folder, name = os.path.split(step)
        link = os.path.join(os.path.realpath(folder), name)
        if os.path.islink(link) and link not in links:
            links.add(link)
            yield _nameable(link)
            onward = os.path.join(os.path.dirname(link), os.readlink(link))
            yield from _routes(onward + path.removeprefix(step), links)


def _nameable(path: str) -> str:
    """A path that a plan cannot hold is stood for by the folder above it."""
    return next(one for one in lineage(path) if one.isprintable() and len(one) <= _MAX_PATH)


def _landmarks(path: str) -> Iterator[Landmark]:
    with suppress(OSError):
        for step in reversed(list(lineage(path))):
            status = os.lstat(step)
            content = content_of(step, status)
            yield Landmark(inode=inode_of(status), changed_ns=status.st_ctime_ns, content=content)
