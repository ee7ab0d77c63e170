"""The options and the output that several commands share."""

import argparse
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from sandproof.files import write_atomically
from sandproof.render import COMBINED_FORMATS, FORMATS, renderer
from sandproof_schema.errors import SandproofError, UsageError

if TYPE_CHECKING:
    from sandproof.outcomes import Result

DEFAULT_CONFIG = Path("sandproof.toml")


def default_config() -> Path | None:
    return DEFAULT_CONFIG if os.path.lexists(DEFAULT_CONFIG) else None


class Output(NamedTuple):
    format: str
    # None is stdout.
    path: Path | None


def add_config(parser: argparse.ArgumentParser, meaning: str = "default: ./sandproof.toml") -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help=meaning)


def add_key(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--key", type=Path, metavar="FILE", help="accept only evidence signed for this public key"
    )


def add_format(parser: argparse.ArgumentParser, offered: Sequence[str] = FORMATS) -> None:
    def output(text: str) -> Output:
        name, _, file = text.partition("=")
        if name.lower() not in offered:
            raise argparse.ArgumentTypeError(f"choose from {', '.join(offered)}")
        return Output(name.lower(), Path(file) if file else None)

    parser.add_argument(
        "--format",
        type=output,
        action="append",
        default=[],
        metavar="NAME[=FILE]",
        help=f"{', '.join(offered)}; repeatable, at most one without a file (default: text)",
    )


def add_evidence(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--label",
        type=_label,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="store in the evidence, as in release=1.4; repeatable",
    )
    parser.add_argument("--sign", type=Path, metavar="KEY", help="sign with this private key")


def _label(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name and value):
        raise argparse.ArgumentTypeError("must be NAME=VALUE")
    return name, value


def refuse_misuse(arguments: argparse.Namespace, evidence: Path | None = None) -> None:
    """Before any work, since a run cannot be taken back."""
    files = [output.path for output in arguments.format if output.path]
    if len(arguments.format) - len(files) > 1:
        raise UsageError("only one --format can go to stdout; give the others as NAME=FILE")
    files += [evidence] if evidence else []
    if len(set(map(os.path.abspath, files))) < len(files):
        raise UsageError("two outputs name the same file")
    for file in files:
        if not file.parent.is_dir():
            raise UsageError(f"cannot write {file}: the folder {file.parent} does not exist")
    labels = getattr(arguments, "label", [])
    if len(dict(labels)) < len(set(labels)):
        raise UsageError("--label gives one name two values")
    if getattr(arguments, "sign", None):
        from sandproof import signing

        if evidence is None:
            raise UsageError("--sign needs --output")
        signing.private_key(arguments.sign)


def emit(
    outputs: list[Output], shown: Callable[[str, ModuleType], Callable[..., str]], *, passed: bool
) -> None:
    """`shown` gives the function that renders in a format. Only text takes `colour`."""
    if all(output.path for output in outputs):
        outputs = [*outputs, Output("text", None)]
    # Bad news is seen even if a file cannot be written. Good news waits until all of them are.
    for name, path in sorted(outputs, key=lambda output: (output.path is None) == passed):
        render = shown(name, renderer(name))
        if path:
            write_atomically(path, render().encode())
        elif name == "text":
            print(render(colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR")), end="")
        else:
            sys.stdout.buffer.write(render().encode())


def conclude(result: "Result", arguments: argparse.Namespace, evidence: Path | None) -> int:
    def show() -> None:
        if Output("json", None) in arguments.format:
            for notice in result.provenance.notices:
                progress(notice)
        emit(
            arguments.format,
            lambda _, module: partial(module.assessment, result.assessment, result.provenance),
            passed=bool(result),
        )

    if evidence:
        try:
            result.save(evidence, sign=arguments.sign)
        except SandproofError:
            if not result:
                show()
            raise
        progress(f"wrote the evidence to {evidence}")
    show()
    return result.exit_code


def conclude_many(results: Iterable["Result"], outputs: list[Output]) -> int:
    from sandproof.outcomes import EXIT_CODES
    from sandproof.overview import overview_of, row_of

    rows, whole = [], []
    for result in results:
        rows.append(row_of(result))
        if any(output.format in COMBINED_FORMATS for output in outputs):
            whole.append((result.assessment, result.provenance))
    overview = overview_of(rows)
    emit(
        outputs,
        lambda name, module: (
            partial(module.combined, whole)
            if name in COMBINED_FORMATS
            else partial(module.overview, overview)
        ),
        passed=overview.verdict == "clean",
    )
    return EXIT_CODES[overview.verdict]


def progress(message: str) -> None:
    # One write, since several runs may report at once.
    sys.stderr.write(f"sandproof: {message}\n")
