"""Before a task: is this sandbox still the one that a passing `sandproof run` describes?

It makes one pass, resets nothing, and causes at most eight denials at the proxy.
Each port that listens on the host gets an empty connection.
Exit 0 when unchanged, 1 when drifted, and 3 when broken or the baseline is refused.
A prefix after --, or --agent, stands for the config's own way in.
"""

import argparse
import re
from datetime import timedelta
from functools import partial
from pathlib import Path

from sandproof.cli import options
from sandproof.cli.head_start import head_start
from sandproof.cli.outputs import emit, layout
from sandproof.render import PREFLIGHT_FORMATS

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--baseline", type=Path, required=True, metavar="EVIDENCE", help="from `sandproof run`"
    )
    options.add_config(parser)
    options.add_agent(parser)
    options.add_probe(parser)
    options.add_key(parser)
    parser.add_argument(
        "--max-age", type=_age, metavar="AGE", help="refuse an older baseline, as in 12h or 7d"
    )
    parser.add_argument(
        "--image", metavar="NAME", help="what this sandbox runs, in place of the config's `image`"
    )
    parser.add_argument(
        "--every-dial",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="--no-every-dial leaves out the direct attempts that a filter alerts on",
    )
    options.add_format(parser, PREFLIGHT_FORMATS)


def _age(text: str) -> timedelta:
    if not (match := re.fullmatch(r"(\d{1,7}(?:\.\d+)?) ?([smhdw]?)", text.strip().lower())):
        raise argparse.ArgumentTypeError("must be a number with s, m, h, d or w, as in 7d")
    return timedelta(**{_UNITS[match[2] or "s"]: float(match[1])})


def execute(arguments: argparse.Namespace) -> int:
    options.refuse_misuse(arguments)
    path = arguments.config or options.DEFAULT_CONFIG
    with head_start(path, arguments.probe, options.way_in(arguments), "preflight") as probe:
        from sandproof import api

        config = options.config_at(path, arguments).protecting(options.to_protect(arguments))
        if arguments.image:
            config = config.with_sandbox(image=arguments.image)
        result = api.preflight(
            arguments.baseline,
            config,
            probe=probe,
            key=arguments.key,
            max_age=arguments.max_age,
            every_dial=arguments.every_dial,
        )
    whole = {"text": layout(arguments)}
    emit(
        arguments.format,
        lambda name, module: partial(module.drift, result.drift, **whole.get(name, {})),
        passed=bool(result),
    )
    return result.exit_code
