"""Deliver the probe, reset the sandbox, read the logs, write the evidence and print the verdict.

A run raises real alerts at the broker, and it resets the sandbox.
Several configs run side by side, and give a table.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

# Nothing here may load pydantic, or the sandbox would lose its head start.
from sandproof.commands import options
from sandproof.head_start import HeadStart
from sandproof.process import end_all_commands, refuse_new_commands
from sandproof_schema.errors import UsageError

if TYPE_CHECKING:
    from sandproof.outcomes import Result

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
    parser.add_argument(
        "--probe", type=Path, metavar="FILE", help="default: one made for the sandbox's Python"
    )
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
    try:
        if len(configs) > 1 or (arguments.output and arguments.output.is_dir()):
            return options.conclude_many(_run_many(configs, arguments), arguments.format)
        return _run_one(configs[0], arguments)
    except KeyboardInterrupt:
        refuse_new_commands()
        raise
    finally:
        end_all_commands()


def _run_one(path: Path, arguments: argparse.Namespace) -> int:
    evidence = arguments.output or _EVIDENCE
    options.refuse_misuse(arguments, evidence)
    head_start = HeadStart(path)
    probe = head_start.take(arguments.probe) or arguments.probe

    from sandproof import gathering
    from sandproof.config import load_config
    from sandproof.outcomes import Result

    gathered = gathering.run(
        load_config(path), probe, options.progress, prove_limits=arguments.prove_limits
    )
    head_start.allow_next_time()
    result = Result.of(gathered).labelled(dict(arguments.label))
    return options.conclude(result, arguments, evidence)


def _run_many(paths: list[Path], arguments: argparse.Namespace) -> Iterator["Result"]:
    from sandproof import fleet
    from sandproof.outcomes import Result
    from sandproof_schema.provenance import Provenance

    folder = arguments.output or _EVIDENCE_FOLDER
    options.refuse_misuse(arguments, folder)
    configs = fleet.load_all(paths)
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder {folder}: {error.strerror}") from None
    for result in fleet.run_all(
        configs,
        arguments.probe,
        arguments.jobs,
        options.progress,
        prove_limits=arguments.prove_limits,
    ):
        file = folder / fleet.file_name(result.assessment.name)
        labelled = result.labelled(dict(arguments.label))
        labelled.save(file, sign=arguments.sign)
        options.progress(f"wrote the evidence to {file}")
        yield Result.of(labelled.evidence, Provenance(source=str(file)))
