"""The alerts that wait for one receiver. They wait in lanes, which take turns."""

import hashlib
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sandproof_broker.records.spool import Spool

# These limits are for one principal and one severity.
MOST_BYTES_ON_DISK = 256 * 2**20
MOST_BYTES_IN_MEMORY = 4 * 2**20
_ASIDE = ".aside"


@dataclass
class Lane:
    outbox: "Outbox"
    name: str
    spool: Spool
    failures: int = 0
    # By the monotonic clock: its last turn, or the end of its pause.
    turn: float = 0

    @property
    def is_aside(self) -> bool:
        return self.name.endswith(_ASIDE)

    def set_aside(self, alert: bytes) -> "Lane":
        """Moves its oldest alert behind the others that were refused. Raises OSError."""
        aside = self.outbox.lane(self.name.removesuffix(_ASIDE) + _ASIDE)
        aside.spool.put(alert)
        self.spool.drop(alert)
        return aside


class Outbox:
    """In a folder, or else in memory. Every method may raise OSError."""

    def __init__(self, folder: Path | None = None, *, sync: bool = False) -> None:
        self.folder, self._sync = folder, sync
        self._lanes: dict[str, Lane] = {}
        if folder:
            folder.mkdir(mode=0o700, exist_ok=True)
            for path in sorted(folder.iterdir()):
                self.lane(path.name)

    def __iter__(self) -> Iterator[Lane]:
        """The lanes in which something waits."""
        return (lane for lane in self._lanes.values() if lane.spool.count)

    def put(self, alert: bytes, principal: object, severity: object) -> bool:
        """False if that principal has too many waiting."""
        # A principal's name need not be a file's.
        name = f"{hashlib.sha256(repr(principal).encode()).hexdigest()[:32]}.{severity}"
        lane, aside = self.lane(name), self._lanes.get(name + _ASIDE)
        size = lane.spool.size + (aside.spool.size if aside else 0)
        if has_room := size < (MOST_BYTES_ON_DISK if self.folder else MOST_BYTES_IN_MEMORY):
            lane.spool.put(alert)
        return has_room

    def lane(self, name: str) -> Lane:
        if name not in self._lanes:
            path = self.folder and self.folder / name
            spool = Spool.at(path, sync=self._sync) if path else Spool(io.BytesIO())
            self._lanes[name] = Lane(self, name, spool)
        return self._lanes[name]

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.spool.close()
