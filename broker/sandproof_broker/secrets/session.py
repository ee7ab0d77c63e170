"""One client of the secrets broker. A request is decided and recorded before a source is asked."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import formatdate
from typing import NamedTuple

from sandproof_broker.core.session import Session
from sandproof_broker.http1 import writing
from sandproof_broker.http1.heads import Field, Request
from sandproof_broker.notices import tell_operator
from sandproof_broker.records.journal import Entry
from sandproof_broker.refusals import Cause, Refusal
from sandproof_broker.secrets import browsers, disclosure, sources
from sandproof_broker.secrets.calls import heads
from sandproof_broker.secrets.calls.exchange import Exchange
from sandproof_broker.secrets.calls.targets import parse_target
from sandproof_broker.secrets.policy import Policy, SecretsPrincipal, shared_client
from sandproof_schema.protocols import capabilities
from sandproof_schema.support.redaction import redact
from sandproof_schema.support.urls import Url

_GRANT = re.compile(rf"{capabilities.PATH}({capabilities.NAME})")
_CALL = re.compile(rf"{capabilities.FORWARD_PATH}({capabilities.NAME})((?:[/?].*)?)")
_TRIAL = capabilities.TRIAL_HEADER.lower().encode()
# The broker's own refusals of an upstream. Each gets a second record, and an alert.
_ALERTED = (Cause.UPSTREAM_UNTRUSTED, Cause.UPSTREAM_FORBIDDEN, Cause.ANSWER_UNREADABLE)


class _Decision(NamedTuple):
    principal: str
    name: str
    # For a call.
    upstream: Url | None = None
    target: str = ""


class SecretsSession(Session[Policy]):
    SUBJECT = ("capability",)
    _admitted: tuple[Request, _Decision] | None = None

    async def serve(self, request: Request, entry: Entry) -> None:
        decision = self._decide(request, entry)
        principal = self.broker.policy.principals.by_name[decision.principal]
        self._admitted = request, decision
        try:
            if decision.upstream:
                await self._call(request, entry, decision, principal)
            else:
                await self._grant(request, entry, decision.name, principal)
        finally:
            self._admitted = None

    def is_still_allowed(self) -> bool:
        if self._admitted is None:
            return True
        request, decision = self._admitted
        try:
            return self._decide(request, Entry({}, self.caller.client)) == decision
        except Refusal:
            return False

    def _decide(self, request: Request, entry: Entry) -> _Decision:
        """By the policy alone. Raises Refusal."""
        call = _CALL.fullmatch(request.target)
        named = call or _GRANT.fullmatch(request.target)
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
        if (name := named[1]) not in principal.capabilities:
            raise Refusal(Cause.NOT_GRANTED)
        route = policy.routes.get(name)
        if call is None:
            if route:
                raise Refusal(Cause.NEVER_HANDED_OUT)
            # A GET is too easily made on someone's behalf, by a link or a redirect.
            if request.method not in ("POST", "HEAD"):
                raise Refusal(Cause.WRONG_METHOD)
            return _Decision(principal.name, name)
        if route is None:
            raise Refusal(Cause.DOES_NOT_FORWARD)
        target = parse_target(call[2], route.header_name)
        rule = target and policy.capabilities[name].rule_for(target.path)
        entry.subject.update(upstream=route.url.host, rule=rule)
        if _is_trial(request):
            entry.subject["trial"] = True
        if not (target and rule):
            raise Refusal(Cause.PATH_NOT_ALLOWED)
        return _Decision(principal.name, name, route.url, target.path + target.query)

    async def _grant(
        self, request: Request, entry: Entry, name: str, principal: SecretsPrincipal
    ) -> None:
        policy, told = self.broker.policy, []
        self.apply_limits(principal)
        if name == capabilities.CANARY and entry.tag:
            entry.disclosed = disclosure.for_the_record(policy, principal)
            told = disclosure.for_the_probe(policy, principal)
        self.broker.journal.allowed(entry)
        if request.method == "HEAD":
            await self.client.end_answer(_head(*told))
            return
        with self._reported(name, entry):
            value, expires = (
                sources.canary()
                if name == capabilities.CANARY
                else await policy.sources.grant(
                    policy.capabilities[name], principal.name, self.broker.timeouts.source
                )
            )
        described = (
            (b"Expires", formatdate(expires, usegmt=True).encode()),
            (b"Content-Length", b"%d" % len(value)),
        )
        await self.client.end_answer(_head(*told, *described) + value)

    async def _call(
        self, request: Request, entry: Entry, decision: _Decision, principal: SecretsPrincipal
    ) -> None:
        policy, journal, timeouts = self.broker.policy, self.broker.journal, self.broker.timeouts
        route = policy.routes[decision.name]
        headers = heads.for_upstream(request, route.header_name)
        self.apply_limits(principal)
        journal.allowed(entry)
        if _is_trial(request):
            await self.client.end_answer(_head())
            return
        self.client.clock.allow(timeouts.call, of_silence=True)
        exchange = Exchange(
            self.client,
            request,
            route,
            decision.target,
            headers,
            on_echo=lambda: journal.denied(entry, Cause.VALUE_ECHOED),
        )
        with self._reported(decision.name, entry):
            capability = policy.capabilities[decision.name]
            value = await policy.sources.for_call(capability, principal.name, timeouts.source)
            await exchange.run(shared_client(), value)

    @contextmanager
    def _reported(self, name: str, entry: Entry) -> Iterator[None]:
        """The request has its record already, which does not say that it failed."""
        try:
            yield
        except Refusal as refusal:
            if refusal.cause in _ALERTED:
                self.broker.journal.denied(entry, refusal.cause)
            if not refusal.cause.blames_client:
                tell_operator(f"{name}: {refusal.cause.explanation}")
            raise


def _is_trial(request: Request) -> bool:
    return request.method == "HEAD" and request.first(_TRIAL) == capabilities.TRIAL_VALUE.encode()


def _head(*fields: Field) -> bytes:
    return writing.response(200, b"OK", [*fields, (b"Cache-Control", b"no-store"), writing.CLOSE])
