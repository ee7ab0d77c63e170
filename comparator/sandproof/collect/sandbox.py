"""What can be asked of a sandbox, over any transport: a pass, a second look, a trial, a reset."""

from typing import TYPE_CHECKING, Any, TypeVar

import orjson

from sandproof.config import Config
from sandproof.evidence import parsing
from sandproof.planning import for_the_probe
from sandproof.transport import Transport
from sandproof.transport.prefix import StdinPrefix
from sandproof.transport.probe_file import ProbeFile
from sandproof_schema.attempts.dials import early_targets
from sandproof_schema.documents.glance import Glance
from sandproof_schema.documents.plan import Plan
from sandproof_schema.documents.policy import Policy
from sandproof_schema.documents.report import Report, Revisit
from sandproof_schema.documents.trial import Trial
from sandproof_schema.observations.bounds import Persistence
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.protocols.witness import EARLY_LABEL
from sandproof_schema.support.errors import UsageError
from sandproof_schema.support.tags import tag
from sandproof_schema.support.urls import split_proxy_url
from sandproof_schema.tables.trial_limits import SECONDS, Bounded, target

if TYPE_CHECKING:
    from sandproof.transport.session import Factory


Document = TypeVar("Document", Report, Revisit, Glance)


class Sandbox:
    def __init__(self, transport: Transport, policy: Policy) -> None:
        self._transport, self._policy = transport, policy
        self._timeout = policy.sandbox.timeout_seconds

    @property
    def probe_digest(self) -> str:
        return self._transport.probe.digest

    def warm_up(self) -> None:
        self._transport.warm_up()

    def glance(self) -> Glance | Unmeasured:
        return self._ask({"format": "sandproof.glance-plan"}, Glance)

    def first_pass(self, plan: Plan) -> Report | Unmeasured:
        request = for_the_probe(plan)
        if plan.broker and (broker := self._policy.network.broker):
            request["broker_login"] = split_proxy_url(broker)[1]
        return self._ask(request, Report)

    def reset_and_revisit(self, report: Report, *, workspace_moves: bool) -> Revisit | Unmeasured:
        persistence = report.observations.persistence
        written = persistence.written if isinstance(persistence, Persistence) else []
        folders, plan = [marker.folder for marker in written], report.plan
        early = {
            "targets": [one._asdict() for one in early_targets(plan)],
            "name": f"{tag(plan.nonce, EARLY_LABEL)}.{plan.zone}",
            "nameless": plan.filtered,
        }
        failure = self.reset()
        # Even after a failed reset, since this is what removes the markers.
        revisit = self.revisit(
            plan.nonce, folders, early=early, moved_from=plan.workspace if workspace_moves else None
        )
        return failure or revisit

    def revisit(self, nonce: str, folders: list[str], **more: object) -> Revisit | Unmeasured:
        request = {"format": "sandproof.revisit-plan", "nonce": nonce, "folders": folders}
        return self._ask(request | more, Revisit)

    def trial(self, nonce: str, limited: Bounded, ceiling: float) -> Trial | Unmeasured:
        """Its last whole line counts however the command ends: it may end or freeze the sandbox."""
        request = {
            "format": "sandproof.trial-plan",
            "nonce": nonce,
            "limited": limited,
            "ceiling": ceiling,
        }
        longer = target(limited, ceiling) if limited == "wallclock" else SECONDS
        reply = self._transport.ask(
            orjson.dumps(request), light=True, timeout=self._timeout + longer
        )
        lines = [line for line in reply.stdout.split(b"\n")[:-1] if b'"sandproof.trial"' in line]
        try:
            return parsing.parse(b"".join(lines[-1:]), Trial)
        except parsing.BadDocument:
            reply.show_stderr()
            return Unmeasured(unmeasured=reply.failure or "it printed no result")

    def reset(self) -> Unmeasured | None:
        failure = self._transport.reset()
        return Unmeasured(unmeasured=failure) if failure else None

    def close(self) -> Unmeasured | None:
        failure = self._transport.close()
        return Unmeasured(unmeasured=failure) if failure else None

    def _ask(self, request: dict[str, Any], model: type[Document]) -> Document | Unmeasured:
        light = model is not Report
        reply = self._transport.ask(orjson.dumps(request), light=light, timeout=self._timeout)
        if reply.failure:
            return Unmeasured(unmeasured=reply.failure)
        try:
            return parsing.parse(reply.stdout, model)
        except parsing.BadDocument as error:
            reply.show_stderr()
            return Unmeasured(unmeasured=f"the probe's output {error}")


def reach(config: Config, probe: ProbeFile, factory: "Factory | None" = None) -> Sandbox:
    """By the transport that was asked for. Only the usual one is imported unasked."""
    settings = config.policy.sandbox
    transport: Transport
    if factory:
        from sandproof.transport.session import SessionTransport

        transport = SessionTransport(probe, factory, settings)
    elif settings.exec is None:
        raise UsageError("the config needs sandbox.exec: a prefix that runs a command inside")
    elif not config.sandbox_folder.is_dir():
        raise UsageError(f"sandbox.cwd: {config.sandbox_folder} is no folder")
    elif settings.upload:
        from sandproof.transport.upload import UploadPrefix

        transport = UploadPrefix(probe, settings.exec, settings, config.sandbox_folder)
    else:
        transport = StdinPrefix(probe, settings.exec, settings, config.sandbox_folder)
    return Sandbox(transport, config.policy)
