"""One client of the secrets broker. A request is decided and recorded before a source is asked."""

import re
from email.utils import formatdate

import h11

from sandproof_broker.core.refusals import Cause, Refusal
from sandproof_broker.core.session import Session
from sandproof_broker.notices import tell_operator
from sandproof_broker.records.journal import Entry
from sandproof_broker.secrets import sources
from sandproof_broker.secrets.policy import Policy, SecretsPrincipal
from sandproof_schema import capabilities
from sandproof_schema.text import plain

_PATH = re.compile(rf"{capabilities.PATH}({capabilities.NAME})")
_HEADERS = [("Cache-Control", "no-store"), ("Connection", "close")]


class SecretsSession(Session[Policy]):
    SUBJECT = ("capability",)
    # The principal and the capability, once admitted. A connection carries one request.
    _admitted: tuple[str, str] | None = None

    async def serve(self, request: h11.Request, entry: Entry) -> None:
        name, principal = self._admit(request, entry)
        self._admitted = principal.name, name
        self.broker.journal.allowed(entry)
        if request.method == b"HEAD":
            await self.client.send(_head(), h11.EndOfMessage())
            return
        value, expires = await self._grant(name, principal)
        described = (
            ("Expires", formatdate(expires, usegmt=True)),
            ("Content-Length", f"{len(value)}"),
        )
        await self.client.send(_head(*described), h11.Data(value), h11.EndOfMessage())

    def is_still_allowed(self) -> bool:
        if self._admitted is None:
            return True
        who, name = self._admitted
        principal = self.broker.policy.principals.of_connection(self.caller)
        return principal is not None and principal.name == who and name in principal.capabilities

    def _admit(self, request: h11.Request, entry: Entry) -> tuple[str, SecretsPrincipal]:
        named = _PATH.fullmatch(request.target.decode("ascii"))
        # A client may have sent a secret in place of a name.
        entry.subject = {"capability": named and plain(named[1])}
        principal = self.broker.policy.principals.of_connection(self.caller)
        if principal is None:
            raise Refusal(Cause.UNKNOWN_PRINCIPAL)
        if named is None:
            raise Refusal(Cause.NO_CAPABILITY_NAMED)
        if named[1] not in principal.capabilities:
            raise Refusal(Cause.NOT_GRANTED)
        # A GET is too easily made on someone's behalf, by a link or a redirect.
        if request.method not in (b"POST", b"HEAD"):
            raise Refusal(Cause.WRONG_METHOD)
        self.seat(principal)
        return named[1], principal

    async def _grant(self, name: str, principal: SecretsPrincipal) -> sources.Grant:
        if name == capabilities.CANARY:
            return sources.canary()
        policy, timeout = self.broker.policy, self.broker.timeouts.source
        try:
            return await sources.fetch(
                policy.capabilities[name], principal.name, policy.folder, timeout
            )
        except Refusal as refusal:
            tell_operator(f"{name}: {refusal.cause.explanation}")
            raise


def _head(*headers: tuple[str, str]) -> h11.Response:
    return h11.Response(status_code=200, reason="OK", headers=[*_HEADERS, *headers])
