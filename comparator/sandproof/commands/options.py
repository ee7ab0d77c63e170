"""The options and the output that several commands share."""

import argparse
import os
import sys
from pathlib import Path

from sandproof.files import write_atomically
from sandproof_schema.assessment import Assessment
from sandproof_schema.evidence import Evidence

EXIT_CODES = {"clean": 0, "violating": 1, "broken": 3}


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="default: ./sandproof.toml")


def add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json"), default="text", help="default: text")


def save(evidence: Evidence, path: Path) -> None:
    write_atomically(path, evidence.model_dump_json().encode() + b"\n")
    progress(f"wrote the evidence to {path}")


def show(assessment: Assessment, output_format: str) -> int:
    if output_format == "json":
        print(assessment.model_dump_json(indent=2))
    else:
        from sandproof.render import text

        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        print(text.render(assessment, colour=colour), end="")
    return EXIT_CODES[assessment.verdict]


def progress(message: str) -> None:
    print(f"sandproof: {message}", file=sys.stderr)
