"""Saves a result, and shows it in each format that was asked for."""

import argparse
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from sandproof.cli.console import progress
from sandproof.cli.earlier import Earlier
from sandproof.cli.interruption import stop_if_interrupted
from sandproof.cli.options import DEFAULT_CONFIG, Output
from sandproof.render import COMBINED_FORMATS, DOSSIER_FORMATS, renderer
from sandproof.support.files import write_atomically
from sandproof_schema import REVISION
from sandproof_schema.support.errors import SandproofError

if TYPE_CHECKING:
    from sandproof.results import Result
    from sandproof_schema.documents.assessment import Assessment
    from sandproof_schema.documents.overview import Overview
    from sandproof_schema.documents.provenance import Provenance

_NARROWEST, _WIDEST = 80, 120
_WITHHELD = (
    "the check was inconclusive: nothing was found amiss, "
    "but a result that is not stored does not pass"
)


def emit(
    outputs: list[Output], shown: Callable[[str, ModuleType], Callable[..., str]], *, passed: bool
) -> None:
    """`shown` gives the function that renders in a format. Only text takes `colour`."""
    if all(output.path for output in outputs):
        outputs = [*outputs, Output("text", None)]
    failures: list[Exception] = []
    # Bad news is seen even if a file cannot be written. Good news waits until all of them are.
    for name, path in sorted(outputs, key=lambda output: (output.path is None) == passed):
        render = shown(name, renderer(name))
        stop_if_interrupted()
        try:
            if path:
                write_atomically(path, render().encode())
            elif passed and failures:
                progress(_WITHHELD)
            else:
                _print(name, render)
        except (SandproofError, OSError) as error:
            failures.append(error)
    if failures:
        raise failures[0]


def _print(name: str, render: Callable[..., str]) -> None:
    if name == "text":
        sys.stdout.write(render(colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR")))
    else:
        sys.stdout.buffer.write(render().encode())
    sys.stdout.flush()


def layout(arguments: argparse.Namespace) -> dict[str, object]:
    """For text. Only a terminal has a width of its own, and text for a file takes none."""
    is_shown = all(one.format != "text" or not one.path for one in arguments.format)
    if not (is_shown and sys.stdout.isatty()):
        return {"verbose": arguments.verbose}
    width = min(max(shutil.get_terminal_size().columns, _NARROWEST), _WIDEST)
    return {"verbose": arguments.verbose, "width": width}


def _after_a_pass(result: "Result", arguments: argparse.Namespace) -> str | None:
    """The next step, if a file holds this very evidence."""
    cited, policy, plan = result.provenance, result.evidence.policy, result.evidence.facts.plan
    file = cited.source
    if not (file and cited.file_digest and os.path.isfile(file)) or cited.beyond_the_file:
        return None
    if not (
        policy
        and (policy.sandbox.exec or policy.sandbox.agent)
        and plan
        and plan.revision == REVISION
    ):
        return f"Compare the next run with this one: `sandproof diff {shlex.quote(file)} NEW`"
    words = ["sandproof", "preflight", "--baseline", file]
    config = arguments.config[0] if isinstance(arguments.config, list) else arguments.config
    words += ["--config", str(config)] if config not in (None, DEFAULT_CONFIG) else []
    words += ["--key", str(arguments.key)] if getattr(arguments, "key", None) else []
    words += ["--agent", arguments.agent] if getattr(arguments, "agent", None) else []
    # A prefix may hold a secret, so it is not repeated.
    words += ["--", "PREFIX"] if arguments.prefix else []
    return f"Before each task, run `{shlex.join(words)}`"


def save(result: "Result", file: Path, key: Path | None, earlier: Earlier | None) -> None:
    from sandproof.evidence import store

    stop_if_interrupted()
    aside = partial(earlier.place_for, file) if earlier else None
    result.cite(store.write(result.evidence, file, key, aside))
    signed = f", signed with the key {result.provenance.key_id}" if key else ""
    progress(f"wrote the evidence to {file}{signed}")


def conclude(
    result: "Result",
    arguments: argparse.Namespace,
    evidence: Path | None,
    *,
    earlier: Earlier | None = None,
) -> int:
    """Saves and shows the result, and gives its exit code."""

    def show() -> None:
        if Output("json", None) in arguments.format:
            for notice in result.provenance.notices:
                progress(notice)
        whole: dict[str, dict[str, object]] = {
            "text": {**layout(arguments), "when_passed": _after_a_pass(result, arguments)},
            **{name: {"evidence": result.evidence} for name in DOSSIER_FORMATS},
        }
        emit(
            arguments.format,
            lambda name, module: partial(
                module.assessment, result.assessment, result.provenance, **whole.get(name, {})
            ),
            passed=bool(result),
        )

    if evidence:
        try:
            save(result, evidence, arguments.sign, earlier)
        except SandproofError:
            if result:
                progress(_WITHHELD)
            else:
                with suppress(SandproofError, OSError):
                    show()
            raise
    show()
    return result.exit_code


def conclude_many(
    results: Iterable["Result"], outputs: list[Output], *, is_whole: bool = True
) -> int:
    """Shows the results together, and gives the exit code of the worst. Only a whole is clean."""
    from sandproof.evidence.overview import overview_of, row_of

    rows, whole = [], []
    for result in results:
        rows.append(row_of(result.evidence, result.provenance))
        if any(output.format in COMBINED_FORMATS for output in outputs):
            whole.append((result.assessment, result.provenance))
    overview = overview_of(rows)
    if overview.verdict == "clean" and not is_whole:
        overview = overview.model_copy(update={"verdict": "broken"})
    return show_many(overview, lambda: whole, outputs)


def show_many(
    overview: "Overview",
    gating: Callable[[], list[tuple["Assessment", "Provenance"]]],
    outputs: list[Output],
) -> int:
    """`gating` gives the runs behind the verdict, for the formats that list each finding."""
    from sandproof.results import EXIT_CODES

    emit(
        outputs,
        lambda name, module: (
            partial(module.combined, gating())
            if name in COMBINED_FORMATS
            else partial(module.overview, overview)
        ),
        passed=overview.verdict == "clean",
    )
    return EXIT_CODES[overview.verdict]
