"""An agent as a transport: the relay is its prefix."""

import json
import sys
from pathlib import Path

from sandproof.support.commands import Command, CommandFailed, Completed
from sandproof.support.platform import is_linux
from sandproof.transport import Answering, Reply
from sandproof.transport.prefix import StdinPrefix
from sandproof.transport.probe_file import ProbeFile
from sandproof.transport.quoting import quote
from sandproof_schema.documents.policy import SandboxPolicy
from sandproof_schema.observations.agent import AgentSession
from sandproof_schema.protocols.requests import Ahead
from sandproof_schema.support.errors import UsageError

# It starts in the workspace, from which it must import nothing.
_RELAY = (
    "import os,sys;sys.path[:]=sys.argv[1].split(os.pathsep);"
    "from sandproof.transport.agents.relay import main;os._exit(main(*sys.argv[2:]))"
)


def relay_command(agent: str, seconds: float) -> list[str]:
    """A prefix. `seconds` is how long the agent may take to start the command."""
    paths = ":".join(filter(None, sys.path))
    return [sys.executable, "-I", "-B", "-c", _RELAY, paths, agent, str(seconds)]


class AgentPrefix(StdinPrefix):
    def __init__(self, probe: ProbeFile, agent: str, sandbox: SandboxPolicy, folder: Path) -> None:
        if not is_linux():
            raise UsageError("an agent's sandbox can be probed only on Linux")
        if not folder.is_dir():
            raise UsageError(f"{agent} cannot start in {folder}, which is no folder")
        # The relay gives up first, since it knows why.
        relay = relay_command(agent, sandbox.timeout_seconds * 0.75)
        super().__init__(probe, relay, sandbox, folder)
        self._agent = agent
        self._session: AgentSession | None = None

    def warm_up(self, purpose: Ahead) -> None:
        """The stand-in must not be among the ports that the plan lists."""

    def ask(
        self, request: bytes, *, light: bool, timeout: float, answer: Answering | None = None
    ) -> Reply:
        self._session = None
        reply = super().ask(request, light=light, timeout=timeout, answer=answer)
        failure = reply.failure and reply.failure.replace(sys.executable, "it").replace(
            "the exec command failed", f"{self._agent} did not run the probe"
        )
        return reply._replace(failure=failure, agent=self._session)

    def _finish(self, probe: Command, timeout: float, answer: Answering | None = None) -> Completed:
        # An agent takes seconds to start, and the probe's input must stay open meanwhile.
        self._start_seconds = timeout
        done = super()._finish(probe, timeout, answer)
        stderr, _, last = done.stderr.rpartition(b"\n")
        try:
            outcome = dict(json.loads(last))
        except (TypeError, ValueError):
            return done
        if "failure" in outcome:
            quote(self._agent, outcome["said"])
            raise CommandFailed(outcome["failure"])
        self._session = AgentSession.model_validate_json(last)
        return done._replace(stderr=stderr)
