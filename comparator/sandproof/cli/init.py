"""Write a commented sandproof.toml. An existing file is never replaced.

Given a prefix that runs a command inside, it looks once and writes a config that fits:
  sandproof init [--allow URL]... [--workspace PATH] -- docker exec -i agent
The look raises real alerts at the broker, and resets nothing. A reset and grants are only
proposed, as comments. If the task can write this folder, the config goes below
~/.config/sandproof.
"""

import argparse
import shlex
from importlib.resources import files
from pathlib import Path

from sandproof.cli import options
from sandproof.cli.console import progress
from sandproof.cli.options import DEFAULT_CONFIG
from sandproof.fitting.place import refuse_to_replace
from sandproof.support.files import ORDINARY, unlinked, write_atomically
from sandproof_schema.support.errors import UsageError

_WARNING = "A run raises real alerts at the broker."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--runtime",
        choices=("docker", "compose", "kubernetes", "bubblewrap", "ssh"),
        help="with no prefix: what the sandbox runs on (default: docker)",
    )
    parser.add_argument("--output", type=Path, metavar="FILE", help=f"default: {DEFAULT_CONFIG}")
    options.add_first_look(parser)


def execute(arguments: argparse.Namespace) -> int:
    path = arguments.output or DEFAULT_CONFIG
    refuse_to_replace(path)
    unlinked(path)
    if arguments.prefix:
        return _fit(path, arguments)
    if arguments.allow or arguments.workspace or arguments.probe:
        raise UsageError("--allow, --workspace and --probe go with `-- PREFIX`")
    template = files("sandproof") / "templates" / f"{arguments.runtime or 'docker'}.toml"
    write_atomically(path, template.read_bytes(), mode=ORDINARY)
    progress(f"wrote {path}; edit it, then `sandproof run`.\n{_WARNING}")
    return 0


def _fit(wanted: Path, arguments: argparse.Namespace) -> int:
    from sandproof.fitting.fit import fit

    if arguments.runtime:
        raise UsageError("the prefix shows the runtime, so leave --runtime out")
    if wanted.is_dir() or not wanted.parent.is_dir():
        raise UsageError(f"cannot write {wanted}: --output must be a file in a folder that exists")
    path, runtime, workspace, egress = fit(
        arguments.prefix,
        wanted,
        progress,
        may_move=arguments.output is None,
        allowed=arguments.allow,
        workspace=arguments.workspace,
        probe_path=arguments.probe,
    )
    no_reset = "none, as each exec is fresh" if runtime.is_fresh else "off; name yours"
    reset = "off, since it ends any task; one is proposed" if runtime.reset else no_reset
    moved = "" if path == wanted else ", since the task can write this folder"
    progress(
        f"wrote {path}{moved}\n\n"
        f"  runtime    {runtime.name}\n  workspace  {workspace}\n"
        f"  egress     {egress}\n  reset      {reset}\n\n"
        f"Next: turn on those of its proposals that are true, then\n      {_how_to_run(path)}\n"
        f"{_WARNING}"
    )
    return 0


def _how_to_run(path: Path) -> str:
    """From the config's folder, so that the evidence too is beyond the task's reach."""
    named = [] if path.name == DEFAULT_CONFIG.name else [f"--config={path.name}"]
    command = shlex.join(["sandproof", "run", *named])
    folder = path.absolute().parent
    return command if folder == Path.cwd() else f"cd {shlex.quote(str(folder))} && {command}"
