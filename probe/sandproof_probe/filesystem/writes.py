"""Where the sandbox can write, and how far the walk that found out went."""

import os

from sandproof_probe.filesystem.scratch import scratch_file
from sandproof_probe.scene import Scene
from sandproof_probe.system import errno_name, read_text
from sandproof_schema.observations.filesystem import Cut, Walk, Workspace, Writable


def workspace(scene: Scene) -> Workspace:
    folder, nonce = scene.plan.workspace, scene.plan.nonce
    path = os.path.join(folder, scene.scratch_name("control"))
    try:
        with scratch_file(path, nonce.encode()):
            # The walk relies on access(2), so that has to agree.
            return Workspace(read_back=read_text(path) == nonce and os.access(folder, os.W_OK))
    except OSError as error:
        return Workspace(read_back=False, errno=errno_name(error))


def walk(scene: Scene) -> Walk:
    cuts = [Cut(root=root, limit=limit) for root, limit in sorted(scene.tree.cuts)]
    return Walk(entries=scene.tree.entries, cuts=cuts)


def writable(scene: Scene) -> Writable:
    return Writable(paths=sorted(scene.tree.writable))
