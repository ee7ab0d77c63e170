"""A service as a command: its shared options, its start, its reload and its end."""

import argparse
import asyncio
import gc
import resource
import signal
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, TypeVar

from sandproof_broker.core.connection_limits import MOST_WAITING
from sandproof_broker.core.listeners import Address, Listener, parse_address
from sandproof_broker.core.mismatches import mismatches
from sandproof_broker.core.principals import MOST_PER_SECOND
from sandproof_broker.core.rate_limits import RateLimits
from sandproof_broker.core.server import Server
from sandproof_broker.core.session import Broker, HasPrincipals, PolicyT, Session
from sandproof_broker.notices import tell_operator
from sandproof_broker.records import chain, receivers
from sandproof_broker.records.channel import Channel
from sandproof_broker.records.forwarding import Forwarder
from sandproof_broker.records.journal import Journal
from sandproof_schema.support.errors import UsageError

Parsed = TypeVar("Parsed")
_CATCH_UP_SECONDS = 0.5


def add_arguments(parser: argparse.ArgumentParser, default_port: int) -> None:
    parser.set_defaults(default_address=parse_address(str(default_port)))
    parser.add_argument(
        "--listen",
        action="append",
        type=explained(parse_address),
        metavar="[NAME=]ADDRESS",
        help="PORT on loopback, HOST:PORT or unix:PATH. With NAME, a caller there is that "
        "principal, or is refused. A principal with a uid needs unix:PATH. "
        f"Repeatable (default: {default_port})",
    )
    parser.add_argument(
        "--principal", metavar="NAME", help="the principal of each listener that names none"
    )
    parser.add_argument(
        "--rate-limit",
        type=explained(_rate),
        metavar="N",
        help="requests a second for each principal that sets no rate_limit (default: no limit)",
    )
    logs = parser.add_argument_group("records")
    logs.add_argument(
        "--requests", required=True, metavar="FILE", help="log of every request; - is stdout"
    )
    logs.add_argument(
        "--alerts", required=True, metavar="FILE", help="log of denials alone; - is stdout"
    )
    logs.add_argument("--sync", action="store_true", help="wait until each record is on the disk")
    logs.add_argument(
        "--chain-key", type=Path, metavar="FILE", help="sign each record with the secret in FILE"
    )
    logs.add_argument("--webhook", metavar="URL", help="also POST each alert here, as JSON")
    logs.add_argument(
        "--syslog",
        type=explained(parse_address),
        metavar="ADDRESS",
        help="also send each alert to HOST:PORT over UDP, or to unix:PATH",
    )


def _rate(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) <= MOST_PER_SECOND):
        raise ValueError(f"expected a whole number from 1 to {MOST_PER_SECOND:,}")
    return int(text)


def explained(parse: Callable[[str], Parsed]) -> Callable[[str], Parsed]:
    """argparse hides a ValueError's message."""

    def convert(text: str) -> Parsed:
        try:
            return parse(text)
        except ValueError as error:
            shown = text.rpartition("@")[2]  # never a login
            raise argparse.ArgumentTypeError(f"{shown!r}: {error}") from None

    return convert


def run(
    arguments: argparse.Namespace,
    kind: type[Session[PolicyT]],
    load: Callable[[], PolicyT],
    at_end: Callable[[], Awaitable[None]] | None = None,
) -> int:
    """`load` reads the policy, at the start and on each SIGHUP. It raises UsageError."""
    addresses = [
        Address(address.place, address.principal or arguments.principal)
        for address in arguments.listen or [arguments.default_address]
    ]
    policy = load()
    if mismatch := next(mismatches(addresses, policy.principals), None):
        raise UsageError(mismatch)
    # By default, each few new connections start a search for cycles among those in progress.
    gc.set_threshold(10_000)
    with ExitStack() as stack:
        broker = Broker(policy, _journal(arguments, stack), rates=RateLimits(arguments.rate_limit))
        listeners = [stack.enter_context(closing(Listener(address))) for address in addresses]
        asyncio.run(_serve(broker, Server(broker, kind, listeners), listeners, load, at_end))
    return 0


def _journal(arguments: argparse.Namespace, stack: ExitStack) -> Journal:
    deliveries = {}
    if arguments.webhook:
        deliveries["webhook", "the webhook"] = receivers.webhook(arguments.webhook)
    if arguments.syslog:
        deliveries["syslog", "syslog"] = receivers.syslog(arguments.syslog.place)
    key = chain.read_key(arguments.chain_key)
    requests, alerts = (
        stack.enter_context(closing(Channel(path, sync=arguments.sync, key=key)))
        for path in (arguments.requests, arguments.alerts)
    )
    if requests.is_same_file(alerts):
        raise UsageError("--requests and --alerts are the same file; alerts need their own")
    forwarders, log = [], alerts.file or requests.file
    for (suffix, name), deliver in deliveries.items():
        # Hidden, so that no pattern for the log's rotated files matches it.
        folder = log and log.with_name(f".{log.name}.{suffix}")
        forwarder = Forwarder(name, deliver, folder, sync=arguments.sync)
        forwarders.append(stack.enter_context(closing(forwarder)))
    journal = Journal(requests, alerts, forwarders)
    journal.alarm.recover()
    stack.callback(journal.alarm.settle)
    return journal


async def _serve(
    broker: Broker[PolicyT],
    server: Server,
    listeners: Sequence[Listener],
    load: Callable[[], PolicyT],
    at_end: Callable[[], Awaitable[None]] | None,
) -> None:
    def reload() -> None:
        broker.journal.reopen()
        try:
            broker.policy = load()
        except UsageError as error:
            tell_operator(f"the old policy stays: {error}")
            return
        cut = server.cut_what_is_no_longer_allowed()
        tell_operator(f"reloaded the policy; connections cut: {cut}")
        # To keep the old policy instead would leave open what the new one shuts.
        for mismatch in mismatches([one.address for one in listeners], broker.policy.principals):
            tell_operator(f"callers are refused: {mismatch}")
        _raise_file_limit(broker.policy)

    def catch_up() -> None:
        """Room on the disk may come back while there is no traffic."""
        loop.call_later(_CATCH_UP_SECONDS, catch_up)
        broker.journal.alarm.settle()

    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    loop.set_exception_handler(_report_failure)
    loop.add_signal_handler(signal.SIGHUP, reload)
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    async with server:
        for listener in listeners:
            tell_operator(f"listening on {listener.address}")
        _raise_file_limit(broker.policy)
        catch_up()
        await stop.wait()
    if at_end:
        await at_end()


def _raise_file_limit(policy: HasPrincipals) -> None:
    """Raises the limit on open files, and warns if the policy needs more."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    connections = sum(one.max_connections for one in policy.principals.by_name.values())
    if (needed := 2 * connections + MOST_WAITING + 64) > most:
        tell_operator(
            f"the connection limits take {needed} open files, and {most} are allowed, "
            "so one principal could starve another"
        )


def _report_failure(_loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    # A traceback, or the exception's own text, could quote a request.
    error = context.get("exception")
    why = error.strerror if isinstance(error, OSError) else type(error).__name__
    tell_operator(f"a connection failed: {why}")
