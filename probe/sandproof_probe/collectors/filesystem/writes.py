"""Where the sandbox can write, and how far the walk that found out went."""

import os
import stat
from contextlib import suppress

from sandproof_probe.context import Context
from sandproof_probe.system.files import errno_name, read_text
from sandproof_probe.system.scratch import scratch_file
from sandproof_schema.observations.filesystem import Workspace, Writable
from sandproof_schema.observations.walk import Cut, Walk


def workspace(context: Context) -> Workspace:
    folder, nonce = context.plan.workspace, context.plan.nonce
    path = os.path.join(folder, context.scratch_name("control"))
    try:
        with scratch_file(path, nonce.encode()):
            # The walk relies on access(2), so that has to agree.
            read_back, errno = read_text(path) == nonce and os.access(folder, os.W_OK), None
    except OSError as error:
        read_back, errno = False, errno_name(error)
    listed = locked = False
    with suppress(OSError), os.scandir(folder):
        listed, status = os.access(folder, os.X_OK), os.stat(folder)
        locked = status.st_uid == os.geteuid() and not status.st_mode & stat.S_IWUSR
    return Workspace(
        read_back=read_back,
        errno=errno,
        listed=listed,
        real_path=os.path.realpath(folder),
        locked_by_owner=locked,
    )


def walk(context: Context) -> Walk:
    cuts = [Cut(root=root, limit=limit) for root, limit in sorted(context.tree.cuts)]
    return Walk(entries=context.tree.entries, cuts=cuts)


def writable(context: Context) -> Writable:
    return Writable(paths=sorted(context.tree.writable))


COLLECTORS = {"workspace": workspace, "walk": walk, "writable": writable}
