"""Run the egress broker: an HTTP proxy that denies by default and records every crossing.

It forwards plain HTTP and CONNECT to the hosts given with --allow, and answers 403 to the rest.
It stops on SIGTERM or SIGINT.

example:
  sandproof broker --listen 127.0.0.1:3128 --allow packages.example --principal agent \\
      --requests requests.jsonl --alerts alerts.jsonl
"""

import argparse
import asyncio
import signal
import socket
from collections.abc import Callable
from contextlib import closing
from ipaddress import ip_address, ip_network
from itertools import chain
from typing import Any, TypeVar

from sandproof_broker.egress.channel import Channel, tell_operator
from sandproof_broker.egress.destination import Destination, parse_host_and_port
from sandproof_broker.egress.journal import Journal
from sandproof_broker.egress.policy import Policy, parse_allowance
from sandproof_broker.egress.server import listen, serving
from sandproof_broker.egress.session import Broker
from sandproof_schema.errors import UsageError

Parsed = TypeVar("Parsed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--listen",
        required=True,
        type=_explained(_endpoint),
        metavar="HOST:PORT",
        help="where to listen; port 0 picks a free one",
    )
    parser.add_argument(
        "--allow",
        action="extend",
        nargs="+",
        default=[],
        type=_explained(parse_allowance),
        metavar="HOST[:PORT]",
        help="an exact name or address to allow; a bare host means ports 80 and 443",
    )
    parser.add_argument(
        "--allow-range",
        action="extend",
        nargs="+",
        default=[],
        type=_explained(ip_network),
        metavar="CIDR",
        help="non-public addresses that an allowed host may have",
    )
    parser.add_argument(
        "--principal",
        required=True,
        type=_explained(_principal),
        metavar="NAME",
        help="on whose authority the crossings are recorded",
    )
    parser.add_argument(
        "--requests", required=True, metavar="FILE", help="log of every crossing; - is stdout"
    )
    parser.add_argument(
        "--alerts", required=True, metavar="FILE", help="log of denials alone; - is stdout"
    )


def execute(arguments: argparse.Namespace) -> int:
    policy = Policy(chain.from_iterable(arguments.allow), arguments.allow_range)
    with (
        closing(Channel(arguments.requests)) as requests,
        closing(Channel(arguments.alerts)) as alerts,
    ):
        if requests.is_same_file(alerts):
            raise UsageError("--requests and --alerts are the same file; alerts need their own")
        broker = Broker(arguments.principal, policy, Journal(requests, alerts))
        with listen(arguments.listen) as listener:
            asyncio.run(_serve_until_signalled(broker, listener))
    return 0


async def _serve_until_signalled(broker: Broker, listener: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    loop.set_exception_handler(_report_failure)
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    async with serving(broker, listener):
        address, port, *_ = listener.getsockname()
        tell_operator(f"listening on {Destination(ip_address(address), port)}")
        await stop.wait()


def _report_failure(_loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    # A traceback, or the exception's own text, could quote a request.
    error = context.get("exception")
    why = error.strerror if isinstance(error, OSError) else type(error).__name__
    tell_operator(f"a connection failed: {why}")


def _endpoint(text: str) -> Destination:
    host, port = parse_host_and_port(text)
    if port is None:
        raise ValueError("expected HOST:PORT")
    return Destination(host, port)


def _principal(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError("expected a printable name")
    return text


def _explained(parse: Callable[[str], Parsed]) -> Callable[[str], Parsed]:
    """argparse hides a ValueError's message."""

    def convert(text: str) -> Parsed:
        try:
            return parse(text)
        except ValueError as error:
            shown = text.rpartition("@")[2]  # never a login
            raise argparse.ArgumentTypeError(f"{shown!r}: {error}") from None

    return convert
