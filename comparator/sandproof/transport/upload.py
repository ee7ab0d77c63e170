"""Runs the probe where there is no stdin: a parcel is put in as a file, and then started."""

import io
import os
import posixpath
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

from sandproof.support.commands import Command, CommandFailed, Completed
from sandproof.transport import Answering
from sandproof.transport.choice import Choice
from sandproof.transport.failures import ending_of
from sandproof.transport.prefix import StdinPrefix
from sandproof_schema.protocols.requests import Ahead

# Puts a parcel in under a name, and runs it.
Carry = Callable[[str, bytes], Completed]


def deliver_parcel(choice: Choice, request: bytes, carry: Carry, *, light: bool) -> Completed:
    # One name for every try: a parcel that found no Python is replaced by one that removes itself.
    name = f".sandproof-{os.urandom(8).hex()}.pyz"

    def send() -> Completed:
        return carry(name, choice.way.head + _parcel(*choice.parts(light=light), request))

    return choice.deliver(send, has_stdin=False)


def _parcel(entry: bytes, archive: bytes, request: bytes) -> bytes:
    """A zip that Python can run. It holds a slice and a request, and removes itself."""
    with ZipFile(content := io.BytesIO(), "w") as parcel:
        parcel.writestr("__main__.py", Path(__file__).with_name("unpack.py").read_bytes())
        parcel.writestr("entry", entry)
        parcel.writestr("archive", archive)
        parcel.writestr("request", request)
    return content.getvalue()


@contextmanager
def staged(parcel: bytes, name: str = "parcel") -> Iterator[str]:
    """For what uploads only from a file."""
    with tempfile.TemporaryDirectory(prefix="sandproof-") as folder:
        file = Path(folder, name)
        file.write_bytes(parcel)
        file.chmod(0o644)  # a copy may keep its mode, and the task is another user
        yield str(file)


class UploadPrefix(StdinPrefix):
    """A prefix that passes no stdin, beside a command such as `docker cp`."""

    can_answer = False

    def warm_up(self, purpose: Ahead) -> None:
        """The request is part of the parcel, so nothing can start before it is made."""

    def deliver(
        self, request: bytes, *, light: bool, timeout: float, answer: Answering | None = None
    ) -> Completed:
        sandbox = self._sandbox

        def carry(name: str, parcel: bytes) -> Completed:
            remote = posixpath.join(sandbox.upload_folder or sandbox.workspace, name)
            with staged(parcel, name) as local:
                command = [
                    word.replace("{local}", local).replace("{remote}", remote)
                    for word in sandbox.upload or ()
                ]
                if (done := self._run(command, timeout)).exit_code:
                    raise CommandFailed(f"the upload before it {ending_of(done, command)}")
            start = [*self._prefix, *self._choice.way.for_file(remote)]
            return self._finish(Command(start, self._folder, terminal=True), timeout)

        return deliver_parcel(self._choice, request, carry, light=light)
