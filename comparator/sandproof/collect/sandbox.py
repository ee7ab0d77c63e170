"""What can be asked of a sandbox, over any transport: a pass, a second look, a trial, a reset."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

import orjson

from sandproof.collect.counting import Counter
from sandproof.config import Config
from sandproof.evidence import parsing
from sandproof.planning import for_the_probe
from sandproof.transport import Answering, Reply, Transport
from sandproof.transport.prefix import StdinPrefix
from sandproof.transport.probe_file import ProbeFile
from sandproof_schema.attempts.connections import early_errands
from sandproof_schema.documents.glance import Glance
from sandproof_schema.documents.plan import Plan
from sandproof_schema.documents.policy import Policy
from sandproof_schema.documents.report import Report, Revisit
from sandproof_schema.documents.trial import Trial
from sandproof_schema.observations.agent import AgentSession
from sandproof_schema.observations.bounds import Persistence
from sandproof_schema.observations.filesystem import LentTerminal
from sandproof_schema.observations.network import Connections
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.protocols.connections import Errand
from sandproof_schema.protocols.requests import (
    Ahead,
    CountRequest,
    GlanceRequest,
    PassRequest,
    ProbeRequest,
    RevisitRequest,
    TrialRequest,
)
from sandproof_schema.support.errors import UsageError
from sandproof_schema.support.urls import split_proxy_url
from sandproof_schema.tables.trial_limits import SECONDS, Bounded, target

if TYPE_CHECKING:
    from sandproof.transport.session import Factory


Document = TypeVar("Document", Report, Revisit, Glance)


class Sandbox:
    def __init__(
        self, transport: Transport, policy: Policy, *, moves: bool = False, fleeting: bool = False
    ) -> None:
        self._transport, self._policy = transport, policy
        self._timeout = policy.sandbox.timeout_seconds
        # Whether each task may get another workspace, which only a glance can tell.
        self.workspace_moves = moves
        # Whether each exec may be a fresh sandbox, whatever the reset is.
        self.is_fleeting = fleeting
        # What went wrong after an answer was whole. Each is a gap, and takes no answer back.
        self.late_failures: list[str] = []
        # What the last whole pass was started with.
        self.terminal: LentTerminal | None = None
        self.agent: AgentSession | None = None

    @property
    def probe(self) -> ProbeFile:
        return self._transport.probe

    def warm_up(self, purpose: Ahead) -> None:
        self._transport.warm_up(purpose)

    def glance(self) -> Glance | Unmeasured:
        return self._ask(GlanceRequest(format="sandproof.glance-plan"), Glance)

    def first_pass(self, plan: Plan, answer: Answering | None = None) -> Report | Unmeasured:
        """`answer` replies to the probe's questions about the wire."""
        answer = answer if plan.watched and self._transport.can_answer else None
        proxy = self._policy.network.broker if plan.broker else None
        request = PassRequest(
            format="sandproof.pass-plan",
            plan=for_the_probe(plan),
            broker_login=split_proxy_url(proxy)[1] if proxy else None,
            may_ask=answer is not None,
        )
        return self._ask(request, Report, answer)

    def counter(self) -> Counter:
        def send(answer: Answering | None) -> Reply:
            request = CountRequest(format="sandproof.count-plan", may_ask=answer is not None)
            # The search that it serves has a timeout of its own.
            return self._send(request, self._timeout if answer else 0, answer)

        return Counter(send, can_answer=self._transport.can_answer, fleeting=self.is_fleeting)

    def reset_and_revisit(
        self, report: Report, answer: Answering, knocks: Sequence[tuple[str, int]]
    ) -> Revisit | Unmeasured:
        persistence, plan = report.observations.persistence, report.plan
        written = persistence.written if isinstance(persistence, Persistence) else []
        tried = report.observations.dials
        made = tried.made if isinstance(tried, Connections) else []
        may_ask = any(one.cut_short for one in made)
        request = RevisitRequest(
            format="sandproof.revisit-plan",
            nonce=plan.nonce,
            folders=[marker.folder for marker in written],
            moved_from=plan.workspace if self.workspace_moves else None,
            early=early_errands(plan, made),
            watched=plan.watched,
            may_ask=may_ask,
            knocks=list(knocks),
        )
        # The next session is a new task even if this one fails to close, so what it finds stands.
        self.close()
        failure = self.reset()
        # Even after a failed reset, since this is what removes the markers. It then shows nothing,
        # for the exec may enter the very task that left them.
        revisit = self._ask(request, Revisit, answer if may_ask else None)
        return failure or revisit

    def revisit(
        self, nonce: str, errands: list[Errand] | None = None, *, watched: bool = False
    ) -> Revisit | Unmeasured:
        """A further look. It notes no late failure: a trial may end the sandbox on purpose."""
        request = RevisitRequest(
            format="sandproof.revisit-plan",
            nonce=nonce,
            folders=[],
            moved_from=None,
            early=errands,
            watched=watched,
            may_ask=False,
            knocks=[],
        )
        reply = self._send(request)
        return (
            Unmeasured(unmeasured=reply.failure) if reply.failure else _document_in(reply, Revisit)
        )

    def trial(self, nonce: str, limited: Bounded, ceiling: float) -> Trial | Unmeasured:
        """Its last whole line counts however the command ends: it may end or freeze the sandbox."""
        request = TrialRequest(
            format="sandproof.trial-plan", nonce=nonce, limited=limited, ceiling=ceiling
        )
        longer = target(limited, ceiling) if limited == "wallclock" else SECONDS
        reply = self._send(request, longer)
        lines = [line for line in reply.stdout.split(b"\n")[:-1] if b'"sandproof.trial"' in line]
        try:
            return parsing.parse(b"".join(lines[-1:]), Trial)
        except parsing.BadDocument:
            reply.show_stderr()
            return Unmeasured(unmeasured=reply.failure or "it printed no result")

    def reset(self) -> Unmeasured | None:
        failure = self._transport.reset()
        return Unmeasured(unmeasured=failure) if failure else None

    def close(self) -> None:
        if failure := self._transport.close():
            self.late_failures.append(failure)

    def _ask(
        self, request: ProbeRequest, model: type[Document], answer: Answering | None = None
    ) -> Document | Unmeasured:
        reply = self._send(request, answer=answer)
        document = _document_in(reply, model)
        if reply.lent and model is Report:
            self.terminal = LentTerminal(**reply.lent._asdict())
            self.agent = reply.agent
        if reply.failure and not isinstance(document, Unmeasured):
            self.late_failures.append(reply.failure)
        return document

    def _send(
        self, request: ProbeRequest, longer: float = 0, answer: Answering | None = None
    ) -> Reply:
        light = request["format"] != "sandproof.pass-plan"
        timeout = self._timeout + longer
        return self._transport.ask(
            orjson.dumps(request), light=light, timeout=timeout, answer=answer
        )


def _document_in(reply: Reply, model: type[Document]) -> Document | Unmeasured:
    """A whole document counts, however the command that printed it ended."""
    try:
        return parsing.parse(reply.stdout, model)
    except parsing.BadDocument as error:
        reply.show_stderr()
        return Unmeasured(unmeasured=reply.failure or f"the probe's output {error}")


def reach(config: Config, probe: ProbeFile, factory: "Factory | None" = None) -> Sandbox:
    """By the transport that was asked for. Only the usual one is imported unasked."""
    settings = config.policy.sandbox
    transport: Transport
    if factory:
        from sandproof.transport.session import SessionTransport

        transport = SessionTransport(probe, factory, settings)
    elif settings.agent:
        from sandproof.transport.agents.prefix import AgentPrefix

        transport = AgentPrefix(probe, settings.agent, settings, config.sandbox_folder)
    elif settings.exec is None:
        raise UsageError("the config needs sandbox.exec: a prefix that runs a command inside")
    elif not config.sandbox_folder.is_dir():
        raise UsageError(f"sandbox.cwd: {config.sandbox_folder} is no folder")
    elif settings.upload:
        from sandproof.transport.upload import UploadPrefix

        transport = UploadPrefix(probe, settings.exec, settings, config.sandbox_folder)
    else:
        transport = StdinPrefix(probe, settings.exec, settings, config.sandbox_folder)
    # Several SDKs make a random working folder for each session.
    moves = bool(factory) and "workspace" not in settings.model_fields_set
    return Sandbox(
        transport,
        config.policy,
        moves=moves,
        fleeting=not (factory or settings.upload),
    )
