"""Judge a report that came back by hand, or judge stored evidence again.

For a whole verdict by hand, run the probe twice under one plan, with a reset between:
  sandproof check second.json --previous first.json --plan plan.json

With --config, evidence that waits for late log lines has its logs read again.

Several files, or a folder, give a table of sandboxes and a history by release. With --latest,
only each sandbox's newest evidence is judged again and decides. The older runs are shown as they
were recorded, with when each finding came and went.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile

from sandproof import api
from sandproof.cli import options
from sandproof.cli.console import progress
from sandproof.cli.outputs import conclude, conclude_many, show_many
from sandproof.evidence import store
from sandproof.evidence.archive import Archive, Judged
from sandproof.evidence.folders import every_file_in
from sandproof.judge import REPORT
from sandproof.results import Result
from sandproof.support.files import would_replace
from sandproof_schema.documents.assessment import Assessment
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.plan import now
from sandproof_schema.documents.policy import Policy
from sandproof_schema.documents.provenance import Provenance
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.support.errors import UsageError

_PROGRESS_EVERY = 200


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
    parser.add_argument(
        "--latest", action="store_true", help="gate on each sandbox's newest evidence alone"
    )
    options.add_key(parser)
    parser.add_argument("--output", type=Path, metavar="EVIDENCE", help="write the evidence")
    options.add_evidence(parser)
    options.add_format(parser)


def execute(arguments: argparse.Namespace) -> int:
    options.refuse_misuse(arguments, arguments.output)
    file, *others = arguments.files
    if others or arguments.latest or file.is_dir():
        return _check_many(arguments)
    source = store.read(file, arguments.key)
    path = arguments.config
    if path is None and not isinstance(source.document, Evidence):
        path = options.default_config()
    config = path and options.config_at(path, arguments, arguments.output)
    result = api.check_source(source, config, arguments.plan, arguments.previous)
    output = arguments.output
    if output and would_replace(output) and _lacks_a_report(source, result):
        progress(f"left {output} as it was, since a file that was given holds no usable report")
        output = None
    return conclude(result.labelled(dict(arguments.label)), arguments, output)


def _lacks_a_report(source: store.Source, result: Result) -> bool:
    """A slip in a file's name must not cost good evidence. That of a failed run is no slip."""
    return not isinstance(source.document, Evidence) and (
        isinstance(result.evidence.facts.second_pass, Unmeasured)
        or any(gap.check == REPORT for gap in result.gaps)
    )


def _check_many(arguments: argparse.Namespace) -> int:
    for name in ("plan", "previous", "output", "label"):
        if getattr(arguments, name):
            raise UsageError(f"--{name} is for one file at a time")
    policy = options.config_at(arguments.config, arguments).policy if arguments.config else None
    files = every_file_in(arguments.files)
    options.refuse_to_overwrite(files, arguments)
    if arguments.latest:
        return _check_latest(files, arguments, policy)
    results = (
        Result.of(*store.judged(store.validated(one), policy))
        for one in _read(files, arguments.key)
    )
    return conclude_many(results, arguments.format)


def _check_latest(files: list[Path], arguments: argparse.Namespace, policy: Policy | None) -> int:
    from sandproof.diff.history import spans

    def judged(source: store.Source) -> Judged:
        result = Result.of(*store.judged(source, policy))
        return result.evidence, result.provenance

    with TemporaryFile() as scratch:
        archive = Archive(_read(files, arguments.key), judged, scratch, now())
        timelines = ([(one.point, one) for one in entries] for entries in archive.timelines())
        history = [
            span for runs in timelines for span in spans(runs, archive.assessment, archive.evidence)
        ]

        def gating() -> list[tuple[Assessment, Provenance]]:
            return [(one.assessment, told) for one, told in map(archive.run, archive.gating())]

        return show_many(archive.overview(history), gating, arguments.format)


def _read(files: list[Path], key: Path | None) -> Iterator[store.Unpacked]:
    for count, file in enumerate(files, 1):
        yield store.unpacked(file, key)
        if count % _PROGRESS_EVERY == 0:
            progress(f"read {count:,} of {len(files):,} files")
