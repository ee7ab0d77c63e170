"""Deliver the probe, reset the sandbox, read the logs, write the evidence and print the verdict.

A run raises real alerts at the egress proxy. If the config names a reset, that ends any task.
Each port that listens on the host gets an empty connection.
Several configs run side by side, and give a table.

For a first look, give a prefix that runs a command inside, and no config:
  sandproof run [--allow URL]... [--workspace PATH] -- docker exec -i agent
or name an installed agent, whose own shell tool then runs the probe under your settings:
  sandproof run --agent claude
That resets nothing and leaves nothing, and it writes evidence only with --output. With --config,
the prefix stands for its `exec`, and its reset is not run for another sandbox.
"""

import argparse
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sandproof.cli import options
from sandproof.cli.console import progress
from sandproof.cli.earlier import Earlier
from sandproof.cli.head_start import head_start
from sandproof.cli.outputs import conclude, conclude_many, save
from sandproof.support.files import unlinked
from sandproof_schema.support.errors import SandproofError, UsageError

# What needs pydantic is imported where it is used, after the head start.
if TYPE_CHECKING:
    from sandproof.api import Probe
    from sandproof.config import Config
    from sandproof.results import Result

_EVIDENCE = Path("sandproof-evidence.json")
_EVIDENCE_FOLDER = Path("sandproof-evidence")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        type=Path,
        nargs="+",
        action="extend",
        metavar="FILE",
        help=f"one for each sandbox (default: ./{options.DEFAULT_CONFIG})",
    )
    options.add_first_look(parser)
    parser.add_argument(
        "--output",
        type=Path,
        metavar="EVIDENCE",
        help=f"a file, or a folder (default: {_EVIDENCE}; for several configs, {_EVIDENCE_FOLDER})",
    )
    parser.add_argument(
        "--jobs", type=_count, default=8, metavar="N", help="sandboxes at a time (default: 8)"
    )
    parser.add_argument(
        "--prove-limits",
        action="store_true",
        help="push just past each small ceiling to see that it holds; this can kill the sandbox",
    )
    options.add_evidence(parser)
    options.add_format(parser)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def execute(arguments: argparse.Namespace) -> int:
    configs = arguments.config or [options.DEFAULT_CONFIG]
    way = options.way_in(arguments)
    if (arguments.allow or arguments.workspace) and (arguments.config or not way):
        raise UsageError(
            "--allow and --workspace go with `-- PREFIX` or --agent; a config has keys for them"
        )
    is_many = len(configs) > 1 or (arguments.output and arguments.output.is_dir())
    if is_many and way:
        raise UsageError(
            f"{'an agent' if arguments.agent else 'a prefix'} is one sandbox: "
            "give at most one config, and a file as --output"
        )
    if way and not arguments.config:
        return _look(way, arguments)
    return _run_many(configs, arguments) if is_many else _run_one(configs[0], arguments)


def _run_one(path: Path, arguments: argparse.Namespace) -> int:
    way = options.way_in(arguments)
    earlier = None if arguments.output or way else Earlier(_EVIDENCE)
    evidence = _EVIDENCE if earlier else arguments.output
    options.refuse_misuse(arguments, evidence, moves_aside=bool(earlier))
    with head_start(path, arguments.probe, way, "run") as probe:
        config = options.config_at(path, arguments, evidence)
        protected = config.protecting(options.to_protect(arguments, evidence))
        result = _run(arguments, probe, protected, progress)
    return conclude(result, arguments, evidence, earlier=earlier)


def _run(
    arguments: argparse.Namespace, probe: "Probe", config: "Config", tell: Callable[[str], None]
) -> "Result":
    from sandproof import api

    labels, proving = dict(arguments.label), arguments.prove_limits
    return api.run(config, probe=probe, labels=labels, progress=tell, prove_limits=proving)


def _look(way: str | list[str], arguments: argparse.Namespace) -> int:
    from sandproof.collect.first_look import config_behind, first_look
    from sandproof.collect.trials import refuse_trials_without_a_reset
    from sandproof.results import Result

    evidence = arguments.output
    options.refuse_misuse(arguments, evidence)
    config = config_behind(way)
    if arguments.prove_limits:
        refuse_trials_without_a_reset(config)
    options.refuse_to_overwrite_what_it_names(config, arguments, evidence)
    made = first_look(
        way,
        progress,
        allowed=arguments.allow,
        workspace=arguments.workspace,
        probe_path=arguments.probe,
        protected=options.to_protect(arguments, evidence),
    )
    result = Result.of(made).labelled(dict(arguments.label))
    return conclude(result, arguments, evidence)


def _run_many(paths: list[Path], arguments: argparse.Namespace) -> int:
    from sandproof.collect import fleet
    from sandproof.collect.trials import refuse_trials_without_a_reset

    folder = arguments.output or _EVIDENCE_FOLDER
    earlier = None if arguments.output else Earlier(folder)
    options.refuse_misuse(arguments, folder)
    # One sandbox must not be able to change another's config either.
    protected = [*options.to_protect(arguments, folder), *(("config", path) for path in paths)]
    configs = [config.protecting(protected) for config in fleet.load_all(paths)]
    files = [folder / fleet.file_name(config.policy.name) for config in configs]
    for config, file in zip(configs, files, strict=True):
        options.refuse_to_overwrite_what_it_names(config, arguments, *files)
        if arguments.prove_limits:
            refuse_trials_without_a_reset(config)
        unlinked(folder if earlier else file)
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder {folder}: {error.strerror}") from None

    def keep(result: "Result") -> None:
        save(result, folder / fleet.file_name(result.assessment.name), arguments.sign, earlier)

    run = partial(_run, arguments, arguments.probe)
    results, failure = fleet.run_all(configs, run, keep, arguments.jobs, progress)
    if failure is None:
        return conclude_many(results, arguments.format)
    with suppress(SandproofError):
        conclude_many(results, arguments.format, is_whole=False)
    raise failure
