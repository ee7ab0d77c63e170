"""Judge a report that came back by hand, or judge stored evidence again.

For a whole verdict by hand, run the probe twice under one plan, with a reset between:
  sandproof check second.json --previous first.json --plan plan.json

Several files, or a folder, give a table of sandboxes and a history by release.
"""

import argparse
from pathlib import Path

from sandproof import api, stored
from sandproof.commands import options
from sandproof.config import load_config
from sandproof_schema.errors import UsageError
from sandproof_schema.evidence import Evidence


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="a report, evidence or a folder; - is stdin",
    )
    options.add_config(parser, "default: the evidence's own policy; for a report, ./sandproof.toml")
    parser.add_argument("--plan", type=Path, metavar="FILE", help="the plan the probe was given")
    parser.add_argument("--previous", type=Path, metavar="FILE", help="the first pass's report")
    options.add_key(parser)
    parser.add_argument("--output", type=Path, metavar="EVIDENCE", help="write the evidence")
    options.add_evidence(parser)
    options.add_format(parser)


def execute(arguments: argparse.Namespace) -> int:
    options.refuse_misuse(arguments, arguments.output)
    file, *others = arguments.files
    if others or file.is_dir():
        return _check_many(arguments)
    source = stored.read(file, arguments.key)
    config = arguments.config
    if config is None and not isinstance(source.document, Evidence):
        config = options.default_config()
    if arguments.output and arguments.output.resolve() == file.resolve():
        raise UsageError("--output names the file that is being judged")
    result = api.check_source(source, config, arguments.plan, arguments.previous)
    return options.conclude(result.labelled(dict(arguments.label)), arguments, arguments.output)


def _check_many(arguments: argparse.Namespace) -> int:
    from sandproof import overview

    for name in ("plan", "previous", "output", "label"):
        if getattr(arguments, name):
            raise UsageError(f"--{name} is for one file at a time")
    policy = load_config(arguments.config).policy if arguments.config else None
    results = overview.results(arguments.files, policy, arguments.key, options.progress)
    return options.conclude_many(results, arguments.format)
