"""Gives a tool call the stdin and the uncut output that it lacks, as named pipes.

A pipe can be written on a read-only mount, and is gone from its folder before the probe starts.
"""

import os
import shlex
import shutil
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

_SCRIPT = """
exec 3<"${0%/*}/orders" 4>"${0%/*}/notes"
exec <"${0%/*}/in" >"${0%/*}/out" 2>"${0%/*}/err"
nl='
'
while IFS= read -r order <&3; do eval "$order"; done
"""
# In the order in which the script opens them.
_PIPES = {"orders": "wb", "notes": "rb", "in": "wb", "out": "rb", "err": "rb"}
_LAST_OUTPUT_SECONDS = 5.0


def lay(folder: Path) -> None:
    (folder / "enter").write_text(_SCRIPT)
    for name in _PIPES:
        os.mkfifo(folder / name, 0o600)


class Shell:
    """The script, once the agent's tool has started it."""

    def __init__(self, folder: Path) -> None:
        """Waits for that."""
        self._pipes: dict[str, IO[bytes]] = {
            name: open(folder / name, mode, opener=_existing)  # noqa: SIM115
            for name, mode in _PIPES.items()
        }
        shutil.rmtree(folder, ignore_errors=True)

    def restore(self, changed: Mapping[str, str], usual: Mapping[str, str]) -> None:
        """Gives each variable that got through the value that it has in the user's own session.

        So a real key is found exactly where it would pass in, and enters no other sandbox.
        """
        for name, value in changed.items():
            if self._ask(f'[ "${{{name}-.}}" = {_quoted(value)} ]') == 0:
                known = name in usual
                self._ask(f"export {name}={_quoted(usual[name])}" if known else f"unset {name}")

    def run(self, argv: Sequence[str], translate: Callable[[bytes], bytes]) -> int:
        """With this process's stdin, stdout and stderr. `translate` is given each line."""
        pumps = [
            threading.Thread(target=work, args=arguments, daemon=True)
            for work, *arguments in (
                (self._feed,),
                (self._drain, "out", 1, translate),
                (self._drain, "err", 2, translate),
            )
        ]
        for pump in pumps:
            pump.start()
        status = self._ask(f"{' '.join(map(_quoted, argv))} 3<&- 4>&-")
        self._ask("exec >&- 2>&-")
        for pump in pumps[1:]:
            pump.join(_LAST_OUTPUT_SECONDS)
        return status

    def leave(self) -> None:
        with suppress(OSError):
            self._pipes["orders"].close()

    def _ask(self, order: str) -> int:
        """Gives its status. Raises OSError or ValueError if the script has been ended."""
        self._pipes["orders"].write(os.fsencode(f"{order}; echo $? >&4\n"))
        self._pipes["orders"].flush()
        return int(self._pipes["notes"].readline(8))

    def _feed(self) -> None:
        with suppress(OSError), self._pipes["in"] as pipe:
            while chunk := os.read(0, 1 << 20):
                pipe.write(chunk)
                pipe.flush()

    def _drain(self, name: str, target: int, translate: Callable[[bytes], bytes]) -> None:
        with suppress(OSError), open(target, "wb", closefd=False) as output:
            while line := self._pipes[name].readline(1 << 25):
                output.write(translate(line))
                output.flush()


def _existing(path: str, flags: int) -> int:
    """A task at work in the same folder may have put a link or a file in the pipe's place."""
    descriptor = os.open(path, flags & ~(os.O_CREAT | os.O_TRUNC) | os.O_NOFOLLOW)
    if not Path(f"/proc/self/fd/{descriptor}").is_fifo():
        raise OSError("not a pipe")
    return descriptor


def _quoted(word: str) -> str:
    """On one line."""
    return shlex.quote(word).replace("\n", "'\"$nl\"'")
