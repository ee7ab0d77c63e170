"""Run the secrets broker: it makes calls with a key that the task never holds, or grants a value.

/forward/NAME/PATH calls PATH at the capability's upstream, with its header added.
POST /capabilities/NAME gives the value. HEAD asks whether it would, and fetches nothing.
SIGHUP reloads the policy and reopens the logs. SIGTERM or SIGINT stops it.

example:
  sandproof secrets --policy secrets.toml --listen unix:/run/sandproof/secrets.sock \\
      --requests grants.jsonl --alerts grant-alerts.jsonl
"""

import argparse
from pathlib import Path

from sandproof_broker.core import service
from sandproof_broker.secrets.policy import Policy, PolicyFile, close_client
from sandproof_broker.secrets.session import SecretsSession
from sandproof_schema.support.settings import load_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--policy",
        type=Path,
        required=True,
        metavar="FILE",
        help="TOML, with the capabilities and who may have each",
    )
    service.add_arguments(parser, default_port=3129)


def execute(arguments: argparse.Namespace) -> int:
    path = arguments.policy
    hosts = [one.place[0] for one in arguments.listen or () if isinstance(one.place, tuple)]
    return service.run(
        arguments,
        SecretsSession,
        lambda: Policy(load_settings(path, PolicyFile), path.absolute().parent, hosts),
        at_end=close_client,
    )
