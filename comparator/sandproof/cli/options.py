"""The options that several commands share, and their misuse."""

import argparse
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sandproof.render import FORMATS
from sandproof.support.files import unlinked, would_replace
from sandproof_schema.support.errors import UsageError

if TYPE_CHECKING:
    from sandproof.config import Config

DEFAULT_CONFIG = Path("sandproof.toml")
# The arguments that name files to read, in any command.
_INPUTS = ("files", "old", "new", "baseline", "config", "plan", "previous", "probe", "key", "sign")
_MOST_LABELS = 1_000


def default_config() -> Path | None:
    return DEFAULT_CONFIG if os.path.lexists(DEFAULT_CONFIG) else None


class Output(NamedTuple):
    format: str
    # None is stdout.
    path: Path | None


def add_config(parser: argparse.ArgumentParser, meaning: str = "default: ./sandproof.toml") -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help=meaning)


def add_first_look(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow", action="append", default=[], metavar="URL", help="with no config: must complete"
    )
    parser.add_argument(
        "--workspace", metavar="PATH", help="with no config (default: the working folder inside)"
    )
    add_agent(parser)
    add_probe(parser)


def add_agent(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--agent",
        choices=("claude", "gemini", "codex"),
        help="in place of a prefix: go through this agent's shell tool; no model is called",
    )


def way_in(arguments: argparse.Namespace) -> str | list[str] | None:
    """The agent or the prefix that the command line names."""
    agent: str | None = getattr(arguments, "agent", None)
    if agent and arguments.prefix:
        raise UsageError("give either --agent or `-- PREFIX`")
    return agent or arguments.prefix


def add_probe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--probe", type=Path, metavar="FILE", help="default: one made for the sandbox's Python"
    )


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
    parser.add_argument("--verbose", action="store_true", help="show everything in the text output")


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


def refuse_misuse(
    arguments: argparse.Namespace, evidence: Path | None = None, *, moves_aside: bool = False
) -> None:
    """Before any work, since a run cannot be taken back."""
    if sum(not output.path for output in arguments.format) > 1:
        raise UsageError("only one --format can go to stdout; give the others as NAME=FILE")
    files = _outputs(arguments, evidence)
    if len(set(map(_place, files))) < len(files):
        raise UsageError("two outputs name the same file")
    for file in files:
        unlinked(file.parent if moves_aside and file == evidence else file)
        if not file.parent.is_dir():
            raise UsageError(f"cannot write {file}: the folder {file.parent} does not exist")
    refuse_to_overwrite(_inputs(arguments), arguments, evidence)
    labels = getattr(arguments, "label", [])
    if len(dict(labels)) < len(set(labels)):
        raise UsageError("--label gives one name two values")
    if len(dict(labels)) > _MOST_LABELS:
        raise UsageError(f"evidence holds at most {_MOST_LABELS:,} labels")
    if getattr(arguments, "sign", None):
        from sandproof.evidence import signing

        if evidence is None:
            raise UsageError("--sign needs --output")
        signing.private_key(arguments.sign)


def refuse_to_overwrite(
    inputs: Iterable[Path], arguments: argparse.Namespace, *evidence: Path | None
) -> None:
    """An input that does not exist yet counts too: a log may be made during the run."""
    relied_on = set(map(os.path.realpath, inputs))
    for file in _outputs(arguments, *evidence):
        if not _is_stream(file) and _place(file) in relied_on:
            raise UsageError(f"an output would overwrite {file}, which this command relies on")


def refuse_to_overwrite_what_it_names(
    config: "Config", arguments: argparse.Namespace, *evidence: Path | None
) -> None:
    if _outputs(arguments, *evidence):
        from sandproof.collect.own_files import relied_on

        for one in (config, config.behind(way_in(arguments))):
            refuse_to_overwrite(relied_on(one), arguments, *evidence)


def config_at(path: Path, arguments: argparse.Namespace, evidence: Path | None = None) -> "Config":
    """Once it is clear that no output would overwrite a file that it names."""
    from sandproof.config import load_config

    config = load_config(path)
    refuse_to_overwrite_what_it_names(config, arguments, evidence)
    return config.behind(way_in(arguments))


def to_protect(
    arguments: argparse.Namespace, evidence: Path | None = None
) -> list[tuple[str, Path]]:
    """The outputs and the signing key, each after its flag. No task may be able to change them."""
    files = {"--output": evidence, "--sign": getattr(arguments, "sign", None)}
    files |= {f"--format {output.format}": output.path for output in arguments.format}
    return [(flag, path) for flag, path in files.items() if path]


def _outputs(arguments: argparse.Namespace, *evidence: Path | None) -> list[Path]:
    return list(filter(None, (*(output.path for output in arguments.format), *evidence)))


def _is_stream(output: Path) -> bool:
    return os.path.exists(output) and not would_replace(output)


def _place(output: Path) -> str:
    """Stdout and stderr are two outputs, even where they lead to one terminal or log."""
    if _is_stream(output):
        return os.path.abspath(output)
    return os.path.join(os.path.realpath(output.parent), output.name)


def _inputs(arguments: argparse.Namespace) -> Iterator[Path]:
    yield DEFAULT_CONFIG
    for name in _INPUTS:
        if given := getattr(arguments, name, None):
            yield from given if isinstance(given, list) else [given]
