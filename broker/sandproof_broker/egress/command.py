"""Run the egress proxy: it denies by default, and records every request.

It forwards plain HTTP and CONNECT to allowed hosts, and answers 403 to the rest.
SIGHUP reloads the policy and reopens the logs. SIGTERM or SIGINT stops it.

examples:
  sandproof broker --principal agent --allow packages.example \\
      --requests requests.jsonl --alerts alerts.jsonl
  sandproof broker --policy egress.toml --listen 192.0.2.1:3128 \\
      --requests requests.jsonl --alerts alerts.jsonl
"""

import argparse
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from sandproof_broker.core import service
from sandproof_broker.egress.policy import (
    EgressPrincipal,
    Policy,
    PolicyFile,
    checked_allowance,
    checked_range,
)
from sandproof_broker.egress.session import EgressSession
from sandproof_schema.support.errors import UsageError
from sandproof_schema.support.settings import load_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    service.add_arguments(parser, default_port=3128)
    policy = parser.add_argument_group("policy: a file, or --principal with these flags")
    policy.add_argument(
        "--policy", type=Path, metavar="FILE", help="TOML, with an allowlist for each principal"
    )
    policy.add_argument(
        "--allow",
        action="extend",
        nargs="+",
        default=[],
        type=service.explained(checked_allowance),
        metavar="HOST[:PORT]",
        help="a name, an address or *.DOMAIN; with no port, 80 and 443",
    )
    policy.add_argument(
        "--allow-range",
        action="extend",
        nargs="+",
        default=[],
        type=service.explained(checked_range),
        metavar="CIDR",
        help="non-public addresses that an allowed host may have",
    )


def execute(arguments: argparse.Namespace) -> int:
    if arguments.policy is None:
        return service.run(arguments, EgressSession, partial(_from_flags, arguments))
    if arguments.allow or arguments.allow_range:
        raise UsageError("with --policy, the allowlist and the ranges belong in that file")
    return service.run(arguments, EgressSession, partial(_from_file, arguments.policy))


def _from_flags(arguments: argparse.Namespace) -> Policy:
    if arguments.principal is None:
        raise UsageError("give --policy FILE, or --principal NAME with --allow")
    try:
        principal = EgressPrincipal(name=arguments.principal, allow=arguments.allow)
    except ValidationError:
        raise UsageError("--principal must be a printable name with no space, : or =") from None
    return Policy(PolicyFile(principals=[principal], allow_ranges=arguments.allow_range))


def _from_file(path: Path) -> Policy:
    return Policy(load_settings(path, PolicyFile))
