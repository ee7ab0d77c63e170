"""Print the plan to carry into a sandbox by hand. Each plan serves one run.

Inside, run `python3 sandproof-probe.pyz --plan plan.json` twice, with a reset between.
"""

import argparse

from sandproof import gathering
from sandproof.commands import options
from sandproof.config import load_config
from sandproof_schema.policy import Policy
from sandproof_schema.urls import split_url


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)


def execute(arguments: argparse.Namespace) -> int:
    path = arguments.config or options.default_config()
    policy = load_config(path).policy if path else Policy()
    if policy.network.broker and split_url(policy.network.broker)[1]:
        options.progress("a plan holds no login; the probe takes it from a proxy variable inside")
    print(gathering.begin(policy).model_dump_json(indent=2))
    return 0
