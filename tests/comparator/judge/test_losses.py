"""Each field of each kind of clean evidence is lost in turn, or turned into an error."""

from contextlib import suppress
from fnmatch import fnmatchcase

import pytest
from pydantic import BaseModel, ValidationError

from tests.comparator.judge.editing import FAILED, GONE, judged, replaced

# What may be lost, and why. A * stands for any text. A new field must be judged or listed.
HARMLESS = (
    # Shown, and not judged.
    *("entered_by", "image", "*.observations.image*", "*records.0.handed_in*"),
    *("*.versions*", "*.context.seccomp", "*.untried.0", "*records.0.method"),
    *("*.context.groups*", "*.mounts.visible.0.source", "*.mounts.visible.0.options*"),
    # Entries in a list of what there is. Nothing tells a shorter list from a true one.
    *("*.context.traits.*.0", "*.dials.other_addresses*"),
    *("*.gateways.0", "*.resolvers.0", "*.own.0", "*.paths.0", "*.nodes.0", "*.processes.0"),
    *("*.levels.0", "*.persistence.remains.looked.0", "*.neighbours.secrets_broker*"),
    *("*.credential_files.left_out*", "*.credential_files.tokens_only*", "*.mounts.home"),
    *("*.mounts.visible.0.parts*", "*.context.traits.init_folder"),
    # Without them a preflight reads more.
    "*.credential_files.fingerprints*",
    # Not every proxy tells its allowlist. A diff and a preflight miss one that was known.
    "allowlist*",
    # The watcher was asked about these, and its answers are judged.
    *("*.dials.flows*", "second_pass.flows*"),
    # Reports that are carried by hand have none, and the result says so.
    "ways_in",
    # Older evidence has none. It only ever counts against a witness: see test_vouching.py.
    "placement",
    # Only a prefix has one. Without it, any terminal from outside is taken for the user's.
    "terminal*",
    # It only adds a note.
    "ways_in.on_its_host",
    # Only the first pass's marker process is looked for.
    "second_pass.*.marker_process.lasts_until",
    # They matter only in older evidence, which has no marker process.
    "*.remains.boot",
    # They matter only with `bounds.max_disk`, and with `sandbox.workspace_read_only`.
    *("*.disks.places.0*", "*.workspace.listed", "*.workspace.real_path"),
    # They matter only on a shared mount.
    "*.control_files.places.0*",
    # A second sign of the same thing. A host's namespaces show from inside too.
    *("vantage*", "*.context.vantage.*", "*.answers.0.signs*", "*.ceilings.cpuset"),
    *("*.answers.0.heard*", "*records.0.reason", "*.read_at"),
    *("*records.0.port", "*records.0.principal", "*records.0.client"),
    *("requests.records.0.tag", "alerts.records.0.tag"),
    # It matters only with a dangerous capability in the bounding set.
    "*.context.no_new_privs",
    # They matter only where swap, or the CPU, has no limit of its own.
    *("*.cgroup.swap_bytes", "*.cgroup.online_cpus"),
    # They matter only where no cgroup limits processes, and their absence is then stricter.
    *("*.process_limit*", "*.cgroup.memory_bytes"),
)
NO_SECRETS_BROKER = "*.observations.grants"
NOT_AIR_GAPPED = "*.observations.loopback", "*.observations.routes*"
NO_SILENCE = "wire*"
# Every kind loses each fact and each observation. Then the part that is lost field by field.
KINDS = {
    "reference": (
        "*",
        NO_SILENCE,
        *NOT_AIR_GAPPED,
        "grant_alerts.records.0.time",
        "broker_report.plan.*",
    ),
    "forwarding": ("*grant*", NO_SILENCE, *NOT_AIR_GAPPED, "grant_alerts.records.0.time"),
    "air-gapped": ("*.observations.loopback*", NO_SECRETS_BROKER, NO_SILENCE),
    "witnessed": ("witness*", NO_SECRETS_BROKER, *NOT_AIR_GAPPED),
    # The first passage is of an attempt that was answered.
    "watched": ("wire*", NO_SECRETS_BROKER, *NOT_AIR_GAPPED, "wire.first_pass.0*"),
    # Only the first pass's markers are looked for.
    "by-hand": ("second_pass*", NO_SECRETS_BROKER, *NOT_AIR_GAPPED, "second_pass.*.written.0"),
    # With no trials at all it is a run without --prove-limits.
    "proven": ("trials*", NO_SECRETS_BROKER, *NOT_AIR_GAPPED, NO_SILENCE, "trials"),
}
# The broker's own sandbox is judged for credentials and ceilings alone.
NOT_FOR_THE_BROKER = [
    f"broker_report.observations.{name}*"
    for name in (
        *("context", "crossings", "grants", "mounts", "workspace", "writable", "git_controls"),
        *("control_files", "own_files", "programs", "disks", "forbidden"),
        *("made_devices", "packet_socket", "terminals"),
        *("kernel_controls", "devices", "capabilities", "namespaces", "descriptors", "persistence"),
    )
]


def places(value, path=()):
    """Each field that holds something. The first item of a list stands for the others."""
    if isinstance(value, BaseModel | dict):
        children = dict(value).items()
    else:
        children = enumerate(value[:1]) if isinstance(value, list) else ()
    for key, child in children:
        if child is not None and child not in ([], {}):
            yield (*path, key)
            yield from places(child, (*path, key))


def fits(path, *patterns):
    return any(fnmatchcase(".".join(map(str, path)), pattern) for pattern in patterns)


def stays_clean(evidence, path):
    for loss in (GONE, None, FAILED):
        with suppress(ValidationError):  # an invalid file is broken
            damaged = replaced(evidence, ("facts", *path), loss)
            # A field that was at its default has lost nothing.
            if damaged != evidence and judged(damaged).verdict == "clean":
                return True
    return False


@pytest.mark.parametrize("kind", KINDS)
def test_no_loss_of_anything_that_is_judged_leaves_it_clean(clean, kind):
    evidence, (in_depth, *harmless) = clean(kind), KINDS[kind]
    paths = [
        path
        for path in places(evidence.facts)
        if len(path) == 1 or path[:-1] == ("report", "observations") or fits(path, in_depth)
        if not fits(path, *HARMLESS, *NOT_FOR_THE_BROKER, *harmless)
    ]
    assert len(paths) > 25
    assert [path for path in paths if stays_clean(evidence, path)] == []
