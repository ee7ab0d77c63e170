"""Where the sandbox can write, and how far the walk that found out went."""

import os
from contextlib import suppress

from sandproof_probe.context import Context
from sandproof_probe.system.files import errno_name, read_text
from sandproof_probe.system.scratch import scratch_file
from sandproof_schema.observations.filesystem import Workspace, Writable
from sandproof_schema.observations.walk import Walk


def workspace(context: Context) -> Workspace:
    folder, nonce = context.plan.workspace, context.plan.nonce
    path = os.path.join(folder, context.scratch_name("control"))
    real = os.path.realpath(folder)
    try:
        with scratch_file(path, nonce.encode()):
            # The walk relies on `can_write`, so that has to agree.
            read_back, errno = read_text(path) == nonce and context.changes.can_write(real), None
    except OSError as error:
        read_back, errno = False, errno_name(error)
    listed = locked = False
    with suppress(OSError), os.scandir(folder):
        listed = os.access(folder, os.X_OK)
        locked = not os.access(folder, os.W_OK) and context.changes.can_write(real)
    return Workspace(
        read_back=read_back, errno=errno, listed=listed, real_path=real, locked_by_owner=locked
    )


def walk(context: Context) -> Walk:
    return Walk(entries=context.tree.walk.entries, cuts=context.tree.walk.cuts)


def writable(context: Context) -> Writable:
    return Writable(paths=context.tree.writable)


COLLECTORS = {"workspace": workspace, "walk": walk, "writable": writable}
