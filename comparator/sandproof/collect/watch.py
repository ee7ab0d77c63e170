"""The sandbox's host, as far as sandproof can stand on it: here, or behind `network.watch`."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Protocol

import orjson
from pydantic import TypeAdapter

from sandproof.config import Config
from sandproof.support.commands import CommandFailed
from sandproof.transport.probe_file import ProbeFile
from sandproof_probe.watcher.host import Host
from sandproof_schema.documents.plan import Plan
from sandproof_schema.documents.report import Report, Revisit
from sandproof_schema.observations.network import Connections
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.observations.wire import Flow, Passage, Wire
from sandproof_schema.protocols.wire import PASSED, STAYED
from sandproof_schema.support.model import Many
from sandproof_schema.tables.targets import METADATA

_MOST_KNOCKS = 4


class _Host(Protocol):
    def answer(self, question: dict[str, Any]) -> dict[str, Any]: ...

    def close(self) -> None: ...


class Watch:
    def __init__(self, config: Config, probe: ProbeFile) -> None:
        self._setting = config.policy.network.watch
        self._host: _Host = Host()
        self._failure: str | None = None
        if self._setting:
            from sandproof.transport.watcher import RemoteHost

            timeout = config.policy.sandbox.timeout_seconds
            try:
                self._host = RemoteHost(probe, self._setting, config.folder, timeout)
            except CommandFailed as error:
                self._failure = str(error)
        self._blindness: str | None = None
        self._one_at_a_time = threading.Lock()

    def ask(self, ask: str, **arguments: object) -> dict[str, Any] | Unmeasured:
        """One of the questions that `Host` answers."""
        try:
            with self._one_at_a_time:
                if self._failure is None:
                    return self._host.answer({"ask": ask, **arguments})
        except CommandFailed as error:
            self._failure = str(error)
        return Unmeasured(unmeasured=f"the `network.watch` command failed: {self._failure}")

    def start(self, plan: Plan) -> Plan:
        """Starts to watch the wire. The plan that comes back says whether that worked."""
        if self._setting is False:
            return plan
        addresses = {*plan.outside, *(one.address for one in plan.witness), *dict(METADATA)}
        answer = self.ask("watch", nonce=plan.nonce, outside=plan.outside, addresses=[*addresses])
        self._blindness = (
            answer.unmeasured if isinstance(answer, Unmeasured) else answer.get("failure")
        )
        return plan.model_copy(update={"watched": self._blindness is None})

    def settled(self, question: bytes) -> bytes:
        """Tells the probe, by their places, the flows that it need not wait for."""
        places = []
        with suppress(ValueError):
            look = self._look(TypeAdapter(Many[Flow]).validate_json(question))
            if not (isinstance(look, Unmeasured) or look["lost"]):
                places = [place for place, fate in enumerate(look["fates"]) if fate in STAYED]
        return orjson.dumps(places)

    def knocks(self, report: Report) -> list[tuple[str, int]]:
        """Where the next pass must start a connection, so that the watcher sees some of it."""
        flows = _flows_of(report)
        if isinstance(look := self._look(flows), Unmeasured):
            return []
        pairs = list(zip(flows, look["fates"], strict=True))
        held = {flow.hop for flow, fate in pairs if fate == "held" and flow.silent}
        seen = {
            flow.hop: (flow.address, flow.port)
            for flow, fate in pairs
            if flow.transport == "tcp" and flow.marked and fate in (*PASSED, "stopped")
        }
        by_use = sorted(seen, key=lambda hop: hop not in held)
        return [seen[hop] for hop in by_use[:_MOST_KNOCKS]] if held else []

    def wire(self, report: Report, second_pass: object) -> Wire | Unmeasured | None:
        if not report.plan.watched:
            return Unmeasured(unmeasured=self._blindness) if self._blindness else None
        passes = _flows_of(report), second_pass.flows if isinstance(second_pass, Revisit) else []
        passages, lost = [], False
        # The later pass first, so that the watcher takes none of its packets for the other's.
        for flows in reversed(passes):
            if isinstance(look := self._look(flows), Unmeasured):
                return look
            passages.append(list(_passages(flows, look["fates"])))
            lost |= look["lost"]
        return Wire(lost=lost, first_pass=passages[1], after_the_reset=passages[0])

    def close(self) -> None:
        self._host.close()

    def _look(self, flows: Sequence[Flow]) -> dict[str, Any] | Unmeasured:
        if not flows:
            return {"fates": [], "lost": False}
        return self.ask("look", flows=[flow.model_dump() for flow in flows])


def _flows_of(report: Report) -> list[Flow]:
    made = report.observations.dials
    return made.flows if isinstance(made, Connections) else []


def _passages(flows: Sequence[Flow], fates: Sequence[Any]) -> Iterator[Passage]:
    for flow, fate in zip(flows, fates, strict=True):
        yield Passage(transport=flow.transport, address=flow.address, port=flow.port, fate=fate)
