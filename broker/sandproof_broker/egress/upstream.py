"""Resolving and dialling. Only addresses are dialled, so a name cannot change after its check."""

import asyncio
import socket
from collections.abc import Sequence
from ipaddress import ip_address

from sandproof_broker.egress.addresses import Address, Host, unmapped
from sandproof_broker.egress.peer import Streams
from sandproof_broker.egress.refusals import Cause, Refusal


async def resolve(host: Host, timeout: float) -> list[Address]:
    if not isinstance(host, str):
        return [host]
    lookup = asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    try:
        answers = await asyncio.wait_for(lookup, timeout)
    except asyncio.TimeoutError:
        raise Refusal(Cause.RESOLVER_TIMEOUT) from None
    except OSError:
        raise Refusal(Cause.NAME_UNRESOLVED) from None
    return list(dict.fromkeys(unmapped(ip_address(endpoint[0])) for *_, endpoint in answers))


async def dial(addresses: Sequence[Address], port: int, timeout: float) -> Streams:
    """Connects to the first address that accepts."""
    cause = Cause.UPSTREAM_UNREACHABLE
    for address in addresses:
        try:
            return await asyncio.wait_for(asyncio.open_connection(str(address), port), timeout)
        except asyncio.TimeoutError:
            cause = Cause.CONNECT_TIMEOUT
        except ConnectionRefusedError:
            cause = Cause.UPSTREAM_REFUSED
        except OSError:
            continue
    raise Refusal(cause)
