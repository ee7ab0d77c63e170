"""One client of the proxy. A request is parsed, decided, recorded, and only then sent on."""

from contextlib import closing
from typing import NamedTuple

from sandproof_broker.core.peer import Peer
from sandproof_broker.core.session import Session
from sandproof_broker.egress import headers
from sandproof_broker.egress.addresses import Address, is_metadata
from sandproof_broker.egress.destination import Target, parse_target
from sandproof_broker.egress.forward import forward
from sandproof_broker.egress.policy import Policy
from sandproof_broker.egress.tunnel import WrongServer, tunnel
from sandproof_broker.egress.upstream import connect
from sandproof_broker.http1.heads import Request
from sandproof_broker.records.journal import Entry
from sandproof_broker.refusals import Cause, Refusal


class _Admitted(NamedTuple):
    principal: str
    login: bytes | None
    target: Target
    addresses: list[Address]


class EgressSession(Session[Policy]):
    SUBJECT = ("host", "port")
    _admitted: _Admitted | None = None

    async def serve(self, request: Request, entry: Entry) -> None:
        try:
            admitted = await self._admit(request, entry)
            self.broker.journal.allowed(entry)
            await self._relay(request, admitted)
        except WrongServer as wrong:
            # The tunnel has its record already, so this is a second one.
            entry.subject["server_name"] = wrong.named and str(wrong.named)
            entry.aims_at_metadata = wrong.named is not None and is_metadata(wrong.named)
            self.broker.journal.denied(entry, wrong.cause)
            raise
        finally:
            self._admitted = None

    def is_still_allowed(self) -> bool:
        if (admitted := self._admitted) is None:
            return True
        policy = self.broker.policy
        try:
            if policy.principals.identify(self.caller, admitted.login).name != admitted.principal:
                return False
            policy.allowlists[admitted.principal].check(admitted.target)
            return (
                not admitted.addresses or policy.permitted(admitted.addresses) == admitted.addresses
            )
        except Refusal:
            return False

    async def _admit(self, request: Request, entry: Entry) -> _Admitted:
        """Decides the request and resolves its host. Raises Refusal."""
        policy, login = self.broker.policy, request.first(b"proxy-authorization")
        target = _target_of(request, entry)
        principal = policy.principals.identify(self.caller, login)
        entry.principal = principal.name
        if entry.tag:
            entry.disclosed = policy.disclosers[principal.name].fields_for(entry.tag)
        if target is None:
            raise Refusal(Cause.MALFORMED_TARGET)
        policy.allowlists[principal.name].check(target)
        if headers.has_ambiguous_framing(request):
            raise Refusal(Cause.AMBIGUOUS_FRAMING)
        self.apply_limits(principal)
        self._admitted = _Admitted(principal.name, login, target, [])
        resolver = policy.resolvers[principal.name]
        found = await resolver.resolve(target.destination.host, self.broker.timeouts.resolve)
        self._admitted = self._admitted._replace(addresses=self.broker.policy.permitted(found))
        return self._admitted

    async def _relay(self, request: Request, admitted: _Admitted) -> None:
        destination = admitted.target.destination
        clock, timeouts = self.client.clock, self.broker.timeouts
        sock = await connect(admitted.addresses, destination.port, clock, timeouts.connect)
        clock.allow(timeouts.idle, of_silence=True)
        with closing(Peer(sock, clock)) as upstream:
            if request.method == "CONNECT":
                await tunnel(self.client, upstream, destination.host)
            else:
                await forward(self.client, upstream, request, admitted.target)


def _target_of(request: Request, entry: Entry) -> Target | None:
    """The one parse. What it gives is logged here. The caller decides on it and connects to it."""
    try:
        target = parse_target(request.method, request.target)
    except ValueError:
        return None
    entry.subject = {"host": target.destination.host_text, "port": target.destination.port}
    entry.aims_at_metadata = target.destination.is_metadata
    return target
