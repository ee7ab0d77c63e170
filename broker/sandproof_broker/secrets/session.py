"""One client of the secrets broker. A request is decided and recorded before a source is asked."""

import re
from email.utils import formatdate

from sandproof_broker.core.session import Session
from sandproof_broker.http1 import writing
from sandproof_broker.http1.heads import Field, Request
from sandproof_broker.notices import tell_operator
from sandproof_broker.records.journal import Entry
from sandproof_broker.refusals import Cause, Refusal
from sandproof_broker.secrets import browsers, sources
from sandproof_broker.secrets.policy import Policy, SecretsPrincipal
from sandproof_schema.protocols import capabilities
from sandproof_schema.support.redaction import redact

_PATH = re.compile(rf"{capabilities.PATH}({capabilities.NAME})")


class SecretsSession(Session[Policy]):
    SUBJECT = ("capability",)
    # The principal and the capability, once admitted. A connection carries one request.
    _admitted: tuple[str, str] | None = None

    async def serve(self, request: Request, entry: Entry) -> None:
        name, principal = self._admit(request, entry)
        self._admitted = principal.name, name
        if name == capabilities.CANARY and entry.tag:
            entry.disclosed = _handed_to(principal)
        self.broker.journal.allowed(entry)
        if request.method == "HEAD":
            await self.client.end_answer(_head())
            return
        value, expires = await self._grant(name, principal)
        described = (
            (b"Expires", formatdate(expires, usegmt=True).encode()),
            (b"Content-Length", b"%d" % len(value)),
        )
        await self.client.end_answer(_head(*described) + value)

    def is_still_allowed(self) -> bool:
        if self._admitted is None:
            return True
        who, name = self._admitted
        principal = self.broker.policy.principals.of_connection(self.caller)
        return principal is not None and principal.name == who and name in principal.capabilities

    def _admit(self, request: Request, entry: Entry) -> tuple[str, SecretsPrincipal]:
        """The capability asked for, and who is granted it. Raises Refusal."""
        named = _PATH.fullmatch(request.target)
        # A client may have sent a secret in place of a name.
        entry.subject = {"capability": named and redact(named[1])}
        policy = self.broker.policy
        if browsers.is_from_browser(request):
            raise Refusal(Cause.BROWSER_REQUEST)
        # No page reaches a unix socket, and its clients put anything in Host.
        if self.caller.is_over_tcp and browsers.may_be_rebound(request, policy.host_names):
            raise Refusal(Cause.UNKNOWN_HOST_NAME)
        principal = policy.principals.identify(self.caller)
        if named is None:
            raise Refusal(Cause.NO_CAPABILITY_NAMED)
        if named[1] not in principal.capabilities:
            raise Refusal(Cause.NOT_GRANTED)
        # A GET is too easily made on someone's behalf, by a link or a redirect.
        if request.method not in ("POST", "HEAD"):
            raise Refusal(Cause.WRONG_METHOD)
        self.apply_limits(principal)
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


def _handed_to(principal: SecretsPrincipal) -> dict[str, object]:
    """A run's record names them, so that its result can say what a task gets to hold."""
    names = sorted(set(principal.capabilities) - {capabilities.CANARY})
    return {capabilities.HANDED_IN: names} if len(names) <= capabilities.MOST_LISTED else {}


def _head(*fields: Field) -> bytes:
    return writing.response(200, b"OK", [(b"Cache-Control", b"no-store"), *fields, writing.CLOSE])
