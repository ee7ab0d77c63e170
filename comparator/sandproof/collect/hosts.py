"""The machines that may be the sandbox's host: this one, and the one behind `network.watch`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from sandproof.collect.watch import Watch
from sandproof.config import Config
from sandproof.transport.probe_file import ProbeFile
from sandproof_probe.watcher import host as answers
from sandproof_probe.watcher.connections import Outcome, Place
from sandproof_probe.watcher.forwards import Forward, Forwards
from sandproof_schema.observations.unmeasured import Unmeasured


class Unanswered(Exception):
    pass


def _ask_here(ask: str, **arguments: object) -> dict[str, Any]:
    return answers.Host().answer({"ask": ask, **arguments})


class Host:
    """Each method raises Unanswered if the watcher has failed."""

    def __init__(self, ask: Callable[..., dict[str, Any] | Unmeasured] = _ask_here) -> None:
        self._ask = ask

    def place(self) -> tuple[str, int] | None:
        """Its boot id, and the number of its network namespace."""
        place = self._value("place")
        return (place[0], place[1]) if place else None

    def listening(self) -> list[Place] | None:
        listed = self._value("listening")
        return None if listed is None else [(address, port) for address, port in listed]

    def forwards(self) -> Forwards:
        rules, complete = self._value("forwards")
        return Forwards([Forward(*rule) for rule in rules], complete)

    def may_publish(self) -> bool:
        return bool(self.listening() or self.forwards().rules)

    def accepting(self, places: Sequence[Place], seconds: float) -> list[Place]:
        outcomes = zip(places, self._value("connect", places=places, seconds=seconds), strict=True)
        return [place for place, outcome in outcomes if outcome == "accepted"]

    def knock(
        self, seconds: float, places: Sequence[Place], times: int, *, own: bool
    ) -> list[Outcome]:
        """`own` says that the places are this host's listeners, as `listening` gives them."""
        return list(self._value("knock", places=places, times=times, seconds=seconds, own=own))

    def _value(self, question: str, **arguments: object) -> Any:
        if isinstance(answer := self._ask(question, **arguments), Unmeasured):
            raise Unanswered(answer.unmeasured)
        return answer["value"]


def hosts_around(config: Config, watch: Watch) -> list[Host]:
    """The sandbox's own host comes last. Docker Desktop publishes its VM's ports on this one."""
    here, there = Host(), Host(watch.ask)
    if not config.policy.network.watch:
        return [here]
    with suppress(Unanswered):
        if (place := here.place()) and place == there.place():
            return [there]
    return [here, there]


@contextmanager
def hosts_for(config: Config | None) -> Iterator[list[Host]]:
    """Outside a run, where no watcher has been started."""
    if config and config.policy.network.watch:
        with closing(Watch(config, ProbeFile(None))) as watch:
            yield hosts_around(config, watch)
    else:
        yield [Host()]
