"""Signs, seen from inside, that a namespace is shared with something outside."""

from collections.abc import Iterator

from sandproof_probe.collectors.network.neighbours import offered_resolvers
from sandproof_probe.collectors.network.sidecars import outside_listeners
from sandproof_probe.context import Context
from sandproof_probe.system.files import CannotMeasure
from sandproof_probe.system.tables import rows_of
from sandproof_probe.system.traits import has_other_mounts
from sandproof_schema.observations.filesystem import Namespaces, Sharing


def collect(context: Context) -> Namespaces:
    signs, failures = [], []
    for look in (_strangers, _foreign_listeners, _foreign_memory):
        try:
            signs += list(look(context))
        except CannotMeasure as error:
            failures.append(str(error))
    return Namespaces(signs=signs, failures=failures)


def _foreign_memory(_: Context) -> Iterator[Sharing]:
    segments = rows_of("/proc/sysvipc/shm", unless_built_without="/proc/meminfo")
    if any(creator == "0" for _, _, _, _, creator, *_ in map(str.split, segments)):
        yield Sharing(namespace="ipc", sign="it holds shared memory made from outside")


def _strangers(context: Context) -> Iterator[Sharing]:
    """A process with no parent here, and other mounts than ours, was put here from outside."""
    for process in context.processes:
        if process.parent == 0 and has_other_mounts(process.pid, context.mounts):
            sign = f"process {process.name} is visible and lives in another mount namespace"
            yield Sharing(namespace="pid", sign=sign)
            return


def _foreign_listeners(context: Context) -> Iterator[Sharing]:
    for port in outside_listeners(context, offered_resolvers()).of_strangers[:1]:
        yield Sharing(namespace="net", sign=f"no visible process holds TCP port {port}")


COLLECTORS = {"namespaces": collect}
