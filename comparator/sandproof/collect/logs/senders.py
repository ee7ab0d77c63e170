"""Whom the lines that are surely a run's name as their sender."""

from collections.abc import Collection, Sequence

from sandproof.collect.logs.records import Sighting


class Senders:
    def __init__(self, marked: Sequence[Sighting], known: Collection[str] | None) -> None:
        """`known` has the sandbox's addresses and names, where the log is a filter's."""
        self._known, self._is_marked = known, bool(marked)
        self._principals = {line.principal for line in marked} - {None}
        self._clients = {line.client for line in marked} - {None}
        self._any = {None, *(known or ()), *self._principals, *self._clients}
        self._all_are_tagged = all(line.tag for line in marked)

    def include(self, line: Sighting) -> bool:
        principal, client = line.principal, line.client
        if principal in (self._known or ()):
            return True
        if principal and self._principals and principal not in self._principals:
            return False
        if self._known is not None:
            return (client or principal) in self._any
        return not (client and self._clients) or client in self._clients

    def are_written_otherwise(self, line: Sighting) -> bool:
        """Whether it lacks the tag that all the run's lines have, or has a sender as none does."""
        if self._known is not None or not self._is_marked:
            return False
        is_named = bool(line.principal or line.client)
        is_odd = is_named and not (self._principals or self._clients)
        return is_odd or self._all_are_tagged
