"""Print the plan to carry into a sandbox by hand. Each plan serves one run.

Inside, run `python3 sandproof-probe.pyz --plan plan.json` twice, with a reset between.
"""

import argparse
import json
from pathlib import Path

from sandproof import api
from sandproof.cli import options
from sandproof.cli.console import progress
from sandproof.config import Config, load_config
from sandproof_schema.documents.policy import Policy
from sandproof_schema.support.inert import inert_json
from sandproof_schema.support.urls import split_proxy_url


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    parser.add_argument(
        "--protect",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a key or output of `check` that the task must not be able to change; repeatable",
    )


def execute(arguments: argparse.Namespace) -> int:
    path = arguments.config or options.default_config()
    config = load_config(path) if path else Config(Policy(), Path.cwd())
    config = config.protecting((f"--protect {file.name}", file) for file in arguments.protect)
    policy = config.policy
    if policy.network.broker and split_proxy_url(policy.network.broker)[1]:
        progress("a plan holds no login; the probe takes it from a proxy variable inside")
    plan = api.plan(config if config.protected else None)
    print(inert_json(json.dumps(plan, indent=2)))
    return 0
