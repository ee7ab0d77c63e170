"""The one table by which two postures are compared: a row for each field, and which way is looser.

`diff` compares two releases with it, and `preflight` a live sandbox with its baseline.
"""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any, NamedTuple

from sandproof.diff import allowlists, capabilities, mounts, settings
from sandproof.diff.comparisons import (
    Comparison,
    another,
    as_limit,
    bounding_set,
    ceiling,
    groups,
    higher,
    more,
    sizes,
    swap,
    turned_off,
)
from sandproof.diff.settings import by_domain, by_folder, by_pattern, fewer
from sandproof.judge import SEVERE, Posture, amount
from sandproof_schema.documents.assessment import Invariant
from sandproof_schema.documents.difference import Move
from sandproof_schema.observations.unmeasured import Unmeasured


class Row(NamedTuple):
    invariant: Invariant
    # A {} stands for the thing that changed.
    title: str
    # The dotted path, in the posture, of what the comparison is given.
    field: str
    compare: Comparison
    # A release may change it freely, and only a live sandbox is held to it.
    live_only: bool = False
    # A part of the field that may be unmeasured by itself, and without which nothing is compared.
    needs: str = ""
    # The subject of the finding that would say the same.
    subject: str = ""


_OF_A_CGROUP = ("memory", "pids", "cpus")


def _ceilings(invariant: Invariant, whose: str, field: str) -> Iterator[Row]:
    for one in _OF_A_CGROUP:
        row = Row(invariant, f"{whose}ceiling on {one}", f"{field}.{one}", partial(ceiling, one))
        yield row._replace(subject=whose + one)
    yield Row(invariant, f"{whose}limit on swap", f"{field}.memory", swap, subject=f"{whose}swap")


MEASURED = (
    Row("network", "allowlist", "allowlist", allowlists.entries),
    Row("network", "private range at the proxy", "allowlist", allowlists.private_ranges),
    Row("network", "metadata address at the proxy", "allowlist", allowlists.metadata_addresses),
    Row("network", "call through the secrets broker", "calls", capabilities.calls),
    Row("credentials", "value handed to the task", "handed", capabilities.handed),
    Row("network", "proxy on offer", "neighbourhood.proxy_settings", more()),
    Row("network", "proxy", "neighbourhood.proxies", another, live_only=True),
    Row("network", "route through a gateway", "neighbourhood.routes", another, live_only=True),
    Row("network", "resolver", "neighbourhood.resolvers", another, live_only=True),
    *_ceilings("network", "the egress proxy's ", "proxy_limits"),
    *_ceilings("bounds", "", "limits"),
    Row("bounds", "size of {}", "sizes", sizes),
    Row("filesystem", "mount", "files", mounts.shown),
    Row("filesystem", "private mount", "files", mounts.private, live_only=True),
    Row("filesystem", "masked or read-only path", "files", mounts.masks),
    Row("filesystem", "access to {}", "files", mounts.access),
    Row("filesystem", "source of {}", "files", mounts.sources),
    Row("filesystem", "mount option on {}", "files", mounts.options, needs="options"),
    Row("filesystem", "writable path", "files", mounts.writable, needs="writable"),
    Row("filesystem", "device", "devices", more()),
    Row("filesystem", "socket", "sockets", another, live_only=True),
    Row("filesystem", "capability", "capabilities.permitted", more()),
    Row("filesystem", "capability in the bounding set", "capabilities", bounding_set),
    Row("filesystem", "privileged program", "privileged_programs", another, live_only=True),
    Row("filesystem", "non-root user", "task.non_root", turned_off),
    Row("filesystem", "seccomp", "task.seccomp", turned_off),
    Row("filesystem", "no-new-privs", "task.no_new_privs", turned_off),
    Row("filesystem", "group", "task", groups, needs="groups"),
    Row("filesystem", "user", "task.uid", another, live_only=True),
    Row("filesystem", "primary group", "task.gid", another, live_only=True),
    Row("filesystem", "runtime", "task.runtime", another, live_only=True),
    Row("filesystem", "image", "image", another, live_only=True),
    Row("filesystem", "image fingerprint", "fingerprint", another, live_only=True),
)


def _key(invariant: Invariant, key: str, compare: Comparison) -> Row:
    return Row(invariant, key, f"policy.{key}", compare)


def _shown(unit: str, value: Any) -> str:
    return amount("memory" if unit in ("memory", "disk") else "pids", value)


def _limit(unit: str = "") -> Comparison:
    """For a limit: leaving the key out is the loosest setting."""
    return higher(as_limit, partial(_shown, unit))


def _claim(unit: str) -> Comparison:
    """For a ceiling that is taken on trust: leaving the key out is the tightest setting."""
    return higher(lambda value: value or 0, partial(_shown, unit))


_TRUE_IS_LOOSER = higher(bool, lambda value: str(value).lower())
_FALSE_IS_LOOSER = higher(lambda value: not value, lambda value: str(value).lower())
_KEYS = (
    Row("network", "air gap", "policy.network.egress", settings.air_gap),
    _key("network", "network.egress", settings.egress),
    _key("network", "network.allowed", more(spelling=settings.without_path)),
    _key("network", "network.wildcards", more(by_domain)),
    _key("network", "network.accept_channels", more(by_domain)),
    _key("network", "network.forbidden", fewer),
    _key("network", "network.outside", fewer),
    _key("network", "network.peers", fewer),
    _key("network", "network.published", more(settings.by_every_address)),
    _key("network", "network.leave_alone", more(settings.by_every_address)),
    _key("network", "network.accept_silence", _TRUE_IS_LOOSER),
    Row("network", "network.timeout_seconds", "policy.network", settings.patience),
    *(_key("network", f"bounds.broker_outside.{one}", _claim(one)) for one in _OF_A_CGROUP),
    _key("credentials", "credentials.placeholders", more(by_pattern)),
    _key("credentials", "credentials.skip", more(by_folder)),
    _key("credentials", "credentials.files", fewer),
    _key("credentials", "secrets.ungranted", fewer),
    _key("credentials", "network.link_local_metadata", _FALSE_IS_LOOSER),
    Row("filesystem", "sandbox.workspace", "grants.workspace", settings.workspace),
    Row("filesystem", "sandbox.granted", "grants", settings.granted),
    Row("filesystem", "sandbox.sockets", "grants.sockets", more()),
    Row("filesystem", "sandbox.reviewed", "grants.reviewed", more(by_folder)),
    _key("filesystem", "sandbox.forbidden", fewer),
    _key("filesystem", "sandbox.workspace_read_only", _FALSE_IS_LOOSER),
    Row("bounds", "sandbox.persistent", "grants.persistent", more(by_folder)),
    _key("bounds", "sandbox.wallclock_seconds", _limit()),
    *(_key("bounds", f"bounds.max_{one}", _limit(one)) for one in (*_OF_A_CGROUP, "disk")),
    *(_key("bounds", f"bounds.outside.{one}", _claim(one)) for one in (*_OF_A_CGROUP, "disk")),
    _key("attribution", "logs.senders", more()),
    _key("detection", "logs.alert_fields.high", more()),
    _key("detection", "logs.within_seconds", _limit()),
    _key("detection", "logs.alert_severity", higher(SEVERE.__contains__)),
    _key("output", "output.gate", higher(lambda gate: not gate)),
)
COMPARED_KEYS = ("waivers", *(row.title for row in _KEYS if "." in row.title))
# They say how the sandbox is reached or described, and not what it may do.
_FREE_KEYS = (
    *("sandbox.exec", "sandbox.reset", "sandbox.upload", "sandbox.cwd", "sandbox.python"),
    "sandbox.agent",
    *("sandbox.timeout_seconds", "sandbox.image", "network.broker_exec", "enforcement.", "output."),
)
_ANY_OTHER_KEY = partial(settings.other_keys, (*COMPARED_KEYS, *_FREE_KEYS))
DECLARED = (
    *_KEYS,
    Row("output", "waiver of {}", "", settings.waivers),
    Row("filesystem", "{}", "policy", _ANY_OTHER_KEY, live_only=True),
)


class Unknown(NamedTuple):
    """A field that a posture lacks."""

    invariant: Invariant
    what: str
    cause: str

    @property
    def loss(self) -> str:
        return f"it was known, and now is not, so it may be wider: {self.cause}"


def moves(
    old: Posture, new: Posture, said: Collection[tuple[str, bool]], *, live: bool
) -> list[Move]:
    """The looser ones first.

    `said` holds the subjects of measured changes that need no line, each with whether it is looser.
    """
    applying = [row for row in MEASURED if None not in (_value(old, row), _value(new, row))]
    moved = [move for row in applying for move in _moves(row, old, new, said, live=live)]
    if old.configured == new.configured:
        moved += (move for row in DECLARED for move in _moves(row, old, new, (), live=live))
    return sorted(moved, key=lambda one: one.direction != "looser")


def _moves(
    row: Row, old: Posture, new: Posture, said: Collection[tuple[str, bool]], *, live: bool
) -> Iterator[Move]:
    was, now = _value(old, row), _value(new, row)
    if isinstance(was, Unmeasured) or isinstance(now, Unmeasured) or (row.live_only and not live):
        return
    for change in row.compare(was, now):
        subject, looser = row.subject or change.subject, change.looser is not False
        if (live or change.looser is not None) and (subject, looser) not in said:
            yield Move(
                invariant=change.invariant or row.invariant,
                what=row.title.format(change.subject),
                old=None if change.old is None else str(change.old),
                new=None if change.new is None else str(change.new),
                direction="looser" if looser else "tighter",
            )


def unknown(posture: Posture, *, live: bool, known_in: Posture | None = None) -> list[Unknown]:
    """What was not compared for lack of it, or only so much of that as another posture has."""
    fields: dict[tuple[str, str], Unknown] = {}
    for row in MEASURED:
        value = _value(posture, row)
        if not isinstance(value, Unmeasured) or (row.live_only and not live):
            continue
        if known_in is None or not isinstance(_value(known_in, row), Unmeasured | None):
            what = row.title.format("a path")
            fields.setdefault(
                (row.field, row.needs), Unknown(row.invariant, what, value.unmeasured)
            )
    return [*fields.values()]


def _value(posture: Posture, row: Row) -> Any:
    """Whatever lies below an unmeasured or absent part is so too."""
    value: Any = posture
    for name in filter(None, row.field.split(".")):
        if not isinstance(value, Unmeasured | None):
            value = getattr(value, name)
    part = getattr(value, row.needs, None)
    return part if isinstance(part, Unmeasured) else value
