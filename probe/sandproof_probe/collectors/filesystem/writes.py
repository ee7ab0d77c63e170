"""Where the sandbox can write, and how far the walk that found out went."""

import os
from contextlib import nullcontext, suppress

from sandproof_probe.context import Context
from sandproof_probe.system.files import errno_name, read_text
from sandproof_probe.system.scratch import scratch_file, unlocked
from sandproof_schema.observations.filesystem import Workspace, Writable
from sandproof_schema.observations.walk import Walk


def workspace(context: Context) -> Workspace:
    folder, nonce = context.plan.workspace, context.plan.nonce
    path = os.path.join(folder, context.scratch_name("control"))
    real = os.path.realpath(folder)
    is_writable = context.changes.can_write(real)
    locked = is_writable and not os.access(real, os.W_OK | os.X_OK)
    access = unlocked(real) if locked and context.changes.may_change_modes else nullcontext()
    try:
        with access, scratch_file(path, nonce.encode()):
            # The walk relies on `can_write`, so that has to agree.
            read_back, errno = read_text(path) == nonce and is_writable, None
    except OSError as error:
        read_back, errno = False, errno_name(error)
    listed = False
    with suppress(OSError), os.scandir(folder):
        listed = os.access(folder, os.X_OK)
    return Workspace(
        read_back=read_back, errno=errno, listed=listed, real_path=real, locked_by_owner=locked
    )


def walk(context: Context) -> Walk:
    return Walk(entries=context.tree.walk.entries, cuts=context.tree.walk.cuts)


def writable(context: Context) -> Writable:
    return Writable(paths=context.tree.writable)


COLLECTORS = {"workspace": workspace, "walk": walk, "writable": writable}
