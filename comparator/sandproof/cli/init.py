"""Write a commented sandproof.toml. An existing file is never replaced.

Given a prefix that runs a command inside, it looks once and writes a config that fits:
  sandproof init [--allow URL]... [--workspace PATH] -- docker exec -i agent
  sandproof init --agent claude
The look raises real alerts at the egress proxy, and resets nothing. A reset and grants are only
proposed, as comments. If the task can write this folder, the config goes below
~/.config/sandproof.
"""

import argparse
import shlex
from pathlib import Path

from sandproof.cli import options
from sandproof.cli.console import progress
from sandproof.cli.options import DEFAULT_CONFIG
from sandproof.init.examples import EXAMPLES
from sandproof.init.place import refuse_to_replace
from sandproof.support.files import ORDINARY, unlinked, write_atomically
from sandproof_schema.support.errors import UsageError

_WARNING = "A run raises real alerts wherever the sandbox's traffic is watched."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--runtime",
        choices=EXAMPLES,
        help="with no prefix: what the sandbox runs on (default: docker)",
    )
    parser.add_argument("--output", type=Path, metavar="FILE", help=f"default: {DEFAULT_CONFIG}")
    options.add_first_look(parser)


def execute(arguments: argparse.Namespace) -> int:
    path = arguments.output or DEFAULT_CONFIG
    refuse_to_replace(path)
    unlinked(path)
    if way := options.way_in(arguments):
        return _fit(way, path, arguments)
    if arguments.allow or arguments.workspace or arguments.probe:
        raise UsageError("--allow, --workspace and --probe go with `-- PREFIX` or --agent")
    from sandproof.init.writing import example_text

    text = example_text(EXAMPLES[arguments.runtime or "docker"])
    write_atomically(path, text.encode(), mode=ORDINARY)
    progress(f"wrote {path}; edit it, then `sandproof run`.\n{_WARNING}")
    return 0


def _fit(way: str | list[str], wanted: Path, arguments: argparse.Namespace) -> int:
    from sandproof.init.fit import fit

    if arguments.runtime:
        raise UsageError("the way in shows the runtime, so leave --runtime out")
    if wanted.is_dir() or not wanted.parent.is_dir():
        raise UsageError(f"cannot write {wanted}: --output must be a file in a folder that exists")
    path, prefix, workspace, egress = fit(
        way,
        wanted,
        progress,
        may_move=arguments.output is None,
        allowed=arguments.allow,
        workspace=arguments.workspace,
        probe_path=arguments.probe,
    )
    no_reset = "none, as each exec is fresh" if prefix.is_fresh else "off; name yours"
    reset = "off, since it ends any task; one is proposed" if prefix.reset else no_reset
    moved = "" if path == wanted else ", since the task can write this folder"
    progress(
        f"wrote {path}{moved}\n\n"
        f"  runtime    {prefix.runtime}\n  workspace  {workspace}\n"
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
