"""The ways into a sandbox, behind one interface. Judging never knows which was used."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol

from sandproof.support.commands import Lent
from sandproof.transport.probe_file import ProbeFile
from sandproof_schema.protocols.requests import Ahead

if TYPE_CHECKING:
    from sandproof_schema.observations.agent import AgentSession

MAX_OUTPUT_BYTES = 32 * 1024 * 1024
Answering = Callable[[bytes], bytes]


class Reply(NamedTuple):
    """What the probe printed, however it ended."""

    stdout: bytes
    # Why it did not run to its end, in our own words.
    failure: str | None = None
    # Puts what it said on the terminal, for when it ended well and its output is of no use.
    show_stderr: Callable[[], None] = lambda: None
    # Known only where a prefix started it.
    lent: Lent | None = None
    agent: "AgentSession | None" = None


class Transport(Protocol):
    @property
    def probe(self) -> ProbeFile:
        """The file that was last sent from."""

    @property
    def can_answer(self) -> bool:
        """Whether a running probe can put questions, for `answer` to reply to."""

    def warm_up(self, purpose: Ahead) -> None:
        """Has the probe load while its plan is being made, where that can be done."""

    def ask(
        self, request: bytes, *, light: bool, timeout: float, answer: Answering | None = None
    ) -> Reply:
        """Runs the probe on a one-line request. With `light`, its libraries are left out."""

    def reset(self) -> str | None:
        """Ends the task as the operator would. Gives the cause if that failed."""

    def close(self) -> str | None:
        """Lets go of the sandbox, until the next request. Gives the cause if that failed."""
