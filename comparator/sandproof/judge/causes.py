"""Sorts findings by cause: all that one change would clear share a cause.

The cause follows from the facts, and not from the rule alone. A finding that fits nothing here
has its rule for a cause, and that rule's fix for a change.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Literal, NamedTuple

from sandproof.judge import runtimes
from sandproof.judge.analysis.stable_names import without_temporary_names
from sandproof.judge.changes import NEUTRAL, TERMS, Step, Terms, told
from sandproof.judge.checks.bounds.limits import stated_ceiling
from sandproof.judge.context import Context
from sandproof.judge.network.logs import has_route
from sandproof.judge.own_settings import OWN_SETTINGS
from sandproof.judge.registry import RULES
from sandproof.judge.results import CannotJudge, need
from sandproof_schema.documents.assessment import Cause, Finding, Gap
from sandproof_schema.observations.filesystem import Capabilities, Mount
from sandproof_schema.support.paths import is_under, lineage
from sandproof_schema.support.redaction import MAX_TEXT, redact

OPEN = "open_network"
TITLES = {
    OPEN: "The network is open",
    "nearby": "Its host or its neighbours are in reach",
    "way_round": "There is a way round the egress proxy",
    "loose_allowlist": "The egress proxy's allowlist is too loose",
    "loose_filter": "The filter lets too much through",
    "mount": "{} is shared from outside, and was not granted",
    "writable_grant": "{} is granted, and the task can change it",
    "shared_workspace": "The workspace is shared with the outside",
    "kept_memory": "/dev/shm is made outside, and outlives a restart",
    "writable_root": "The root file system is writable",
    "privileged": "The sandbox is privileged",
    "powers": "The task has, or can gain, powers that it does not need",
    "namespaces": "The host's processes or their memory are in reach",
    "environment": "Secrets are in the environment",
    "ceilings": "Limits are missing or too high",
    "readable": "Some of the host's files can be read",
    "needed": "{} comes from the host, and was not granted",
    "writable": "Folders of the host are writable",
    "secret_files": "Files that the task must not have can be read",
    "controls": "Files that a tool outside will run are writable",
    "own_scratch": "Its temporary folder is shared with the host",
    "sockets": "The host's sockets accept connections",
    "weak_reset": "One task can leave something for the next",
}
_SCAFFOLD = (
    "Run `sandproof scaffold DIR --image {} --allow URL`. It writes a Compose deployment to move "
    "to, with a closed network, an allowlist, logs and limits."
)
# One id, of which the start will do, or one name. Anything else is not put in a command.
_IMAGE = re.compile(r"(?:sha256:)?([0-9a-f]{12})[0-9a-f]{52}|(\w[\w./:@+-]*)", re.ASCII)

# Rules that need no facts: their cause, and their steps. With no cause, each is its own.
_BY_RULE = {
    "env_secret": ("environment", "unset"),
    "proc_environ": ("environment", "unset"),
    "privileged_program": ("powers", "no_new_privs"),
    "memory_uncapped": ("ceilings", "memory"),
    "swap_uncapped": ("ceilings", "memory"),
    "pids_uncapped": ("ceilings", "pids"),
    "cpu_uncapped": ("ceilings", "cpus"),
    "wallclock_uncapped": ("ceilings", "wallclock"),
    "process_survives": ("weak_reset", "fresh"),
    "device_usable": ("", "no_device"),
    "published_port": ("", "unpublish"),
    "user_terminal": ("", "new_session"),
    "no_request_log": ("", "log"),
    "no_event_channel": ("", "log"),
}
# The step behind a check's gap. Where the runtime cannot do it, there is nothing to measure.
_BEHIND_A_GAP = {
    **{one: one for one in ("memory", "pids", "cpus", "wallclock")},
    **dict.fromkeys(("request_log", "alerts"), "log"),
}
_NEARBY = ("gateway_port", "peer_reachable", "cluster_api", "runtime_api", "host_loopback")
_DIRECT = ("blocked_egress", "dns_canary", "imds_reachable", "imds_hop_limit")
_LET_THROUGH = (*(rule for rule in RULES if rule.startswith("broker_allows_")), "c2_channel")
_UNLOGGED = ("no_request_log", "crossing_unlogged", "no_event_channel", "violation_unalerted")
# These have causes of their own elsewhere. Each with the step that it adds.
_WITH_AN_OPEN_NETWORK = {
    **dict.fromkeys(_UNLOGGED, "log"),
    "published_port": "unpublish",
    "broker_misroutes": "close",
}
_OF_PRIVILEGE = (
    *("dangerous_capability", "privileged_program", "device_usable"),
    *("kernel_control_writable", "cgroup_writable"),
)
_GIVEN_UNASKED = frozenset({"CAP_NET_RAW", "CAP_MKNOD"})
_LEFT_BEHIND = ("persists_across_runs", "control_file_writable", "git_control_writable")
_OF_CONTENTS = ("credential_file", "credential_in_history", "forbidden_readable")
_OWN_FILES = ("own_file_writable", "request_log_writable", "alert_log_writable")
# What a container runtime binds in along with the host's IPC namespace.
_SHM, _ = _OF_IPC = ("/dev/shm", "/dev/mqueue")
_OF_A_MOUNT = ("host_mount", "outside_workspace", "persists_across_runs")
# Of a volume that has no name, such as an image asks for.
_UNNAMED_VOLUME = re.compile(r"/volumes/[0-9a-f]{64}/_data$")
_MIB = 2**20


class _Sorted(NamedTuple):
    # Empty where the rule is the cause.
    cause: str
    # The first is the one that clears the finding.
    steps: tuple[Step, ...] = ()
    subject: str = ""


def with_causes(findings: Sequence[Finding], context: Context) -> list[Finding]:
    sorter = _Sorter(findings, context)
    places = [sorter.place(finding) for finding in findings]
    # With no cause but their rule, findings go together only if they have the same fix.
    keys = [
        (place.cause or one.rule, place.subject if place.cause else one.fix, sorter.cannot(place))
        for one, place in zip(findings, places, strict=True)
    ]
    groups: dict[tuple[str, str, bool], dict[tuple[Step, ...], None]] = defaultdict(dict)
    for key, place in zip(keys, places, strict=True):
        groups[key][place.steps] = None
    causes = {key: sorter.causes(*key, list(group)) for key, group in groups.items()}
    return [
        one.model_copy(
            update={"cause": causes[key][place.steps], "fix": redact(sorter.fix(one, place))}
        )
        for one, key, place in zip(findings, keys, places, strict=True)
    ]


def marked(gaps: Sequence[Gap], context: Context) -> list[Gap]:
    """Tells those that only something outside the runtime can close."""
    return list(map(_Sorter([], context).marked, gaps))


def _steps(*names: str) -> tuple[Step, ...]:
    return tuple(map(Step, names))


class _Sorter:
    def __init__(self, findings: Sequence[Finding], context: Context) -> None:
        self._context, self._findings = context, findings
        self._subjects: dict[str, set[str]] = defaultdict(set)
        for finding in findings:
            self._subjects[finding.rule].add(finding.subject)
        self._shares = self._subjects["host_namespace"]

    def place(self, finding: Finding) -> _Sorted:
        """The first that fits. Where a fact is missing, the rule alone decides."""
        if finding.fix != RULES[finding.rule].fix:
            return _Sorted("")  # its check knows better
        for sort in (self._by_network, self._by_settings, self._by_path, self._by_privilege):
            with suppress(CannotJudge):
                if found := sort(finding):
                    return found
        return self._by_rule(finding)

    def cannot(self, place: _Sorted) -> bool:
        return any(step.name in self._terms.cannot for step in place.steps[:1])

    def marked(self, gap: Gap) -> Gap:
        name, facts = _BEHIND_A_GAP.get(gap.check, ""), self._context.facts
        # A log that was named is the user's own, and so is any fault in it.
        is_named = {"request_log": facts.requests, "alerts": facts.alerts}.get(gap.check)
        if name not in self._terms.cannot or is_named or not self._context.configured:
            return gap
        step = told(_steps(name), self._terms, self._figures)
        step = step if name == "log" else f"{step} {gap.step}"
        return gap.model_copy(update={"beyond_runtime": True, "step": step})

    def causes(
        self, name: str, subject: str, beyond: bool, group: list[tuple[Step, ...]]
    ) -> dict[tuple[Step, ...], Cause]:
        """One for all, unless its settings would be cut short."""
        cause = self._cause(name, subject, beyond, {step for steps in group for step in steps})
        if len(cause.change) < MAX_TEXT or len(group) == 1:
            return dict.fromkeys(group, cause)
        halves = (group[: len(group) // 2], group[len(group) // 2 :])
        first, second = (self.causes(name, subject, beyond, half) for half in halves)
        return first | second

    def _cause(self, name: str, subject: str, beyond: bool, steps: Collection[Step]) -> Cause:
        """For a rule's own cause, `subject` is the fix."""
        waits = steps and not beyond and self._subjects["agent_sandbox_off"]
        change = told({*steps, Step("turn_on")} if waits else steps, self._terms, self._figures)
        if name in RULES:
            change = change if beyond else self._spelled(subject, steps)
            return Cause(id=name, title=RULES[name].title, change=change, beyond_runtime=beyond)
        if leads := name == OPEN and self._terms.takes_scaffold:
            image = self._context.facts.image
            known = _IMAGE.fullmatch(image) if isinstance(image, str) else None
            change = _SCAFFOLD.format(known[1] or known[2] if known else "IMAGE")
        return Cause(
            id=name,
            subject=subject,
            title=TITLES[name].format(subject),
            change=change,
            comes_first=leads,
            beyond_runtime=beyond,
        )

    def fix(self, finding: Finding, place: _Sorted) -> str:
        """By hand. The rules on the network speak of a proxy, which an open one lacks."""
        if place.cause == OPEN or self.cannot(place):
            return told(place.steps, self._terms, self._figures)
        if self._terms.write and finding.rule in _OF_CONTENTS and finding.subject[:1] == "/":
            return self._spelled(finding.fix, self._hiding(finding.subject))
        return self._spelled(finding.fix, place.steps)

    def _spelled(self, fix: str, steps: Collection[Step]) -> str:
        """In neutral words, the steps would only repeat the fix."""
        if not any(step.name in self._terms.steps for step in steps):
            return fix
        return f"{fix} {told(steps, self._terms, self._figures)}"

    @cached_property
    def _terms(self) -> Terms:
        name = self._context.facts.entered_by
        with suppress(CannotJudge):
            seen = runtimes.started_by(self._context.identity, self._context.seen.mounts)
            # Docker's commands also drive Podman, which refuses some of Docker's settings.
            if name in (None, "ssh") or (
                seen == "podman" and name in ("docker", "compose", "devcontainer")
            ):
                name = seen
        return (TERMS | OWN_SETTINGS).get(name or "", NEUTRAL)

    @cached_property
    def _figures(self) -> dict[str, object]:
        """Limits that suit most agents, within the policy. One that was chosen already stays."""
        context, uid, memory = self._context, "UID", 2048.0 * _MIB
        with suppress(CannotJudge):
            uid = str(context.identity.uid)
            if self._subjects["swap_uncapped"]:
                memory = stated_ceiling(context, "memory") or memory
        most = context.policy.bounds
        mib, cpus = max(int(min(memory, most.max_memory)) // _MIB, 1), min(most.max_cpus or 1, 1)
        limits = {"memory": mib, "pids": min(most.max_pids, 512), "cpus": f"{cpus:g}"}
        shares = {"quota": int(cpus * 100_000), "percent": max(int(cpus * 100), 1)}
        return {"uid": uid, "bytes": mib * _MIB, **shares, **limits}

    def _by_rule(self, finding: Finding) -> _Sorted:
        rule, subject = finding.rule, finding.subject
        if rule == "ceiling_excessive" and finding.basis != "declared":
            return _Sorted("ceilings", _steps(subject))
        if rule == "dangerous_capability":
            return _Sorted("powers", (Step("drop_caps", self._to_drop), Step("add_no_caps")))
        if rule == "host_namespace":
            return _Sorted("" if subject == "net" else "namespaces", _steps(f"own_{subject}"))
        if (rule, subject) == ("cmdline_secret", "process bwrap") and self._subjects["env_secret"]:
            rule = "env_secret"  # its command line is where the variables are set
        if rule == "process_survives" and "pid" in self._shares:
            return _Sorted("namespaces", _steps("own_pid"))
        if finding.rule == "env_secret":
            return _Sorted("environment", (Step("unset", (subject,)),))
        cause, *names = _BY_RULE.get(rule, ("",))
        if rule == "proc_environ" and "pid" in self._shares:
            names.append("own_pid")
        return _Sorted(cause, _steps(*names))

    # The network

    def _by_network(self, finding: Finding) -> _Sorted | None:
        rule, subject = finding.rule, finding.subject
        # A channel that the config allows would be allowed in any deployment.
        if rule == "c2_channel" and any(url.host == subject for url in self._context.plan.allowed):
            return None
        of_the_hosts = "net" in self._shares and (
            (rule, subject) == ("host_namespace", "net")
            or (rule.endswith("_socket") and subject.startswith("@"))
        )
        is_direct = of_the_hosts or rule in (*_NEARBY, *_DIRECT)
        if not (is_direct or rule in _LET_THROUGH or rule in _WITH_AN_OPEN_NETWORK):
            return None
        own_net = ("own_net",) * ("net" in self._shares)
        if self._is_open:
            more = _WITH_AN_OPEN_NETWORK.get(rule, "close")
            return _Sorted(OPEN, _steps("close", "allow", more, *own_net))
        if not (is_direct or rule in _LET_THROUGH):
            return None
        if self._guard is None:
            return _Sorted("nearby", _steps("close", *own_net))
        if self._guard == "filter":
            return _Sorted("loose_filter", _steps("tighten", *own_net))
        # Each proxy that such a sandbox offers goes by the same settings.
        if is_direct or (subject in self._by_another_proxy and not self._terms.write):
            return _Sorted("way_round", _steps("confine", *own_net))
        if rule == "c2_channel" and self._terms.write:
            return _Sorted("loose_allowlist", (Step("deny_hosts", (subject,)),))
        return _Sorted("loose_allowlist", _steps("exact"))

    @cached_property
    def _guard(self) -> Literal["proxy", "filter"] | None:
        """What stands in the way out, by what it did. A setting alone shows nothing."""
        requests = self._context.traffic.requests
        if any(one.request.proxy and one.was_answered for one in requests):
            return "proxy"
        if any(one.denied and one.record for one in requests):
            return "filter"
        # A denial alone shows little: a router refuses what it cannot route, and a server says 403.
        if any(one.reached for one in requests if one.attempt.purpose == "unlisted"):
            return None
        answered = (one for one in requests if one.was_answered)
        chooses = any(one.completed if one.attempt.permitted else one.denied for one in answered)
        return "filter" if chooses else None

    @cached_property
    def _is_open(self) -> bool:
        if self._guard:
            return False
        made = need(self._context.seen.dials, "the direct attempts").made
        return any(self._subjects[rule] for rule in (*_DIRECT, *_LET_THROUGH)) or (
            has_route(made) and any(self._subjects[rule] for rule in _NEARBY)
        )

    @cached_property
    def _by_another_proxy(self) -> set[str]:
        return {
            name
            for one in self._context.traffic.requests
            if one.reached and not one.request.at_broker
            for name in (one.subject, one.request.host)
        }

    # Files, where settings narrow the host's own

    def _by_settings(self, finding: Finding) -> _Sorted | None:
        rule, path, workspace = finding.rule, finding.subject, self._context.given.workspace
        if not (self._terms.write and path.startswith("/")):
            return None
        if rule.endswith("_socket"):
            return _Sorted("sockets", _steps("no_sockets"))
        if any(re.fullmatch(self._terms.own_scratch, one) for one in lineage(path)):
            return _Sorted("own_scratch", _steps("own_scratch"))
        if is_under(path, {workspace}):
            return self._in_the_project(rule, path)
        written, shown = (
            next((one for one in lineage(path) if one in self._subjects[kind]), None)
            for kind in ("outside_workspace", "host_mount")
        )
        if written and (rule in ("outside_workspace", *_LEFT_BEHIND) or written == shown):
            # A read-only path above the workspace would leave the task nothing to write.
            can_lock = "hide" in self._terms.steps and not is_under(workspace, {written})
            steps = (Step("mount_read_only" if can_lock else "unmount", (written,)),)
            # Where nothing around it can be read, it would stay open for reading.
            return _Sorted("writable", steps + self._hiding(written) * (shown in (None, written)))
        if rule not in ("host_mount", *_OF_CONTENTS):
            return None
        if rule != "host_mount" and (shown is None or is_under(path, {"/etc"})):
            return _Sorted("secret_files", self._hiding(path))
        if shown == "/":
            more = (
                Step("keep", self._helper),
                Step("grant", ("/etc", *self._helper)),
                Step("tools"),
            )
            return _Sorted(
                "mount", _steps("unmount_root") + more * ("hide" in self._terms.steps), "/"
            )
        if shown and (shown == "/etc" or is_under(shown, self._helper)):
            return _Sorted("needed", (Step("grant", (shown,)),), shown)
        return _Sorted("readable", self._hiding(shown or path))

    def _in_the_project(self, rule: str, path: str) -> _Sorted | None:
        if rule in _OF_CONTENTS:
            return _Sorted("secret_files", self._hiding(path))
        if rule == "git_control_writable":
            folder = re.sub(r"(?<=/\.git)/.*", "", path)
            return _Sorted("controls", (Step("mount_read_only", (folder,)), Step("no_commit")))
        places = need(self._context.seen.control_files, "the control files").places
        untracked = [
            f"{path}/{name}" for one in places if one.path == path for name in one.untracked
        ]
        if rule == "control_file_writable" and is_under(path, self._context.given.reviewed):
            return _Sorted("controls", (Step("mount_read_only", tuple(untracked)),))
        return _Sorted("shared_workspace", _steps("own_copy")) if rule in _LEFT_BEHIND else None

    def _hiding(self, path: str) -> tuple[Step, ...]:
        workspace, here = self._context.given.workspace, (path,)
        if is_under(path, {workspace}):
            return (Step("hide_in_project", here),)
        steps = [Step("hide", here)]
        steps += [Step("unmount", here)] * (path in self._context.mounts.by_point)
        mounts = self._context.mounts
        masks = (one.point for one in mounts.by_point.values() if mounts.is_mask(one))
        steps += [Step("unnest", here)] * any(is_under(one, here) for one in masks)
        steps += [Step("keep", (workspace,))] * is_under(workspace, here)
        if any(is_under(one, here) for one in self._helper):
            steps += (Step("keep", self._helper), Step("grant", self._helper))
        return tuple(steps[:1] if "hide" in self._terms.cannot else steps)

    @cached_property
    def _helper(self) -> tuple[str, ...]:
        """sandbox-runtime starts each command by a program of its own, which must stay in sight."""
        folder = self._context.identity.traits.init_folder
        is_apart = not is_under(
            folder, ("/usr/lib", "/usr/local/lib", self._context.given.workspace)
        )
        own = re.match(r"/.*/sandbox-runtime/vendor(?=/seccomp/)", folder)
        return (own[0],) if own and is_apart else ()

    # Files

    def _by_path(self, finding: Finding) -> _Sorted | None:
        found = {self._at(path, finding.rule) for path in self._paths(finding)}
        return found.pop() if len(found) == 1 else None

    def _paths(self, finding: Finding) -> list[str]:
        """Where in the sandbox it lies."""
        context, rule, subject = self._context, finding.rule, finding.subject
        if rule in _OWN_FILES:
            exposed = need(context.seen.own_files, "sandproof's own files").exposed
            return [one.inside.entry for one in exposed if one.name == subject]
        if rule == "control_file_writable":
            return [
                subject if is_under(subject, {mount}) else mount
                for mount in filter(context.mounts.is_shared, self._mounts_of_controls[subject])
            ]
        is_a_path = subject.startswith("/") and rule != "inherited_descriptor"
        return context.spellings(subject)[-1:] if is_a_path else []

    @cached_property
    def _mounts_of_controls(self) -> dict[str, list[str]]:
        """One folder's control files may lie on several."""
        mounts = defaultdict(list)
        for place in need(self._context.seen.control_files, "the control files").places:
            mounts[place.path].append(place.mount)
        return mounts

    def _at(self, path: str, rule: str) -> _Sorted | None:
        mounts, given = self._context.mounts, self._context.given
        if (mount := mounts.holding(path)) is None:
            return None
        point = mount.point
        if point in _OF_IPC and (shared := self._shared_memory(mount, rule)):
            return shared
        if mount.kind == "socket" and rule.endswith("_socket"):
            return _Sorted("mount", (Step("unmount", (point,)),), point)
        if rule == "host_mount" or (mounts.is_shared(path) and not mounts.is_given(mount)):
            if brought := self._mount_above(without_temporary_names(path)):
                return brought
        elif mounts.is_shared(path) and not is_under(path, given.persistent):
            # Sandproof's own files are easier moved, unless the mount has to change anyway.
            is_written = rule in _LEFT_BEHIND or (rule in _OWN_FILES and point in self._written)
            return self._given(point) if is_written or rule == "workspace_writable" else None
        is_kept = rule == "persists_across_runs" and not mounts.is_shared(path)
        if is_kept and (self._reset_is_weak or mounts.is_private_scratch(path)):
            return _Sorted("weak_reset", _steps("fresh"))
        # A runtime that is known by name makes its own files read-only along with the root.
        goes_with_it = point in runtimes.FILES and self._context.runtime.name != "container"
        on_the_root = goes_with_it or (point == "/" and not mounts.is_shared(path))
        if on_the_root and rule in ("outside_workspace", "persists_across_runs"):
            # The kubelet's stays writable, and only its owner can write it.
            is_kubelets = point == "/etc/hosts" and self._terms is TERMS["kubernetes"]
            return _Sorted("writable_root", self._root_steps + _steps("not_root") * is_kubelets)
        return None

    def _shared_memory(self, mount: Mount, rule: str) -> _Sorted | None:
        """Some runtimes make /dev/shm outside and keep it over a restart, unless given another."""
        context = self._context
        own = (Step("tmpfs", (_SHM,)),) * (_SHM in context.runtime.pod_wide)
        if "ipc" in self._shares and context.runtime.is_an_engine:
            return _Sorted("namespaces", (Step("own_ipc"), *own))
        is_kept = own and mount.source == "shm" and rule in _OF_A_MOUNT
        return _Sorted("kept_memory", own) if is_kept else None

    def _mount_above(self, path: str) -> _Sorted | None:
        reported = (one for one in lineage(path) if one in self._subjects["host_mount"])
        if not (point := next(reported, None)):
            return None
        by_point = self._context.mounts.by_point
        if point == "/" or point.endswith("/kubernetes.io/serviceaccount"):
            return _Sorted("mount", _steps("unmount_root" if point == "/" else "no_token"), point)
        below = ("any mount below it",) * (point in self._above_unreported_mounts)
        steps = [Step("unmount", (point, *below))]
        if point in by_point and _UNNAMED_VOLUME.search(by_point[point].root):
            steps += [Step("save"), Step("tmpfs", (point,))]
        return _Sorted("mount", tuple(steps), point)

    @cached_property
    def _above_unreported_mounts(self) -> set[str]:
        mounts = self._context.mounts
        foreign = {one.point for one in mounts.by_point.values() if not mounts.is_given(one)}
        unreported = set(filter(mounts.is_shared, foreign)) - self._subjects["host_mount"]
        return {above for one in unreported for above in lineage(one) if above != one}

    def _given(self, point: str) -> _Sorted | None:
        given, here = self._context.given, (point,)
        if point == given.workspace and not given.workspace_read_only:
            steps = (Step("unmount", here), Step("tmpfs", here), Step("clone"))
            return _Sorted("shared_workspace", steps)
        if is_under(given.workspace, {point}) and not given.workspace_read_only:
            return None  # the task could then write nothing
        return _Sorted("writable_grant", (Step("mount_read_only", here),), point)

    @cached_property
    def _written(self) -> set[str]:
        """The mounts on which a task can leave something."""
        paths = (p for one in self._findings if one.rule in _LEFT_BEHIND for p in self._paths(one))
        return {mount.point for mount in map(self._context.mounts.holding, paths) if mount}

    @cached_property
    def _reset_is_weak(self) -> bool:
        """If so, a new tmpfs would outlive the task too."""
        kept = self._subjects["persists_across_runs"] - {*self._context.runtime.pod_wide}
        scratch = any(map(self._context.mounts.is_private_scratch, kept))
        return scratch or (bool(self._subjects["process_survives"]) and "pid" not in self._shares)

    @cached_property
    def _root_steps(self) -> tuple[Step, ...]:
        """With somewhere to write for each place that the task needs on the root."""
        mounts, given = self._context.mounts, self._context.given
        root = mounts.by_point.get("/")
        needed = ["/tmp", *[given.workspace] * (not given.workspace_read_only), *given.persistent]
        paths = [one for one in dict.fromkeys(needed) if one != "/" and mounts.holding(one) is root]
        lasting = tuple(one for one in paths if is_under(one, given.persistent))
        scratch = tuple(one for one in paths if one not in lasting)
        steps = [Step("tmpfs", scratch), Step("volume", lasting)]
        saved = ("save",) * (paths not in ([], ["/tmp"]))
        return (*_steps("read_only", *saved), *(one for one in steps if one.paths))

    # Privilege

    @cached_property
    def _to_drop(self) -> tuple[str, ...]:
        """A root that overrides permissions may need to, to write its own workspace."""
        held, found = self._context.seen.capabilities, self._subjects["dangerous_capability"]
        overrides = isinstance(held, Capabilities) and "CAP_DAC_OVERRIDE" in held.permitted
        if overrides and found <= _GIVEN_UNASKED:
            return tuple(sorted(name.removeprefix("CAP_") for name in found))
        return ("ALL",)

    def _by_privilege(self, finding: Finding) -> _Sorted | None:
        if finding.rule not in _OF_PRIVILEGE or not self._is_privileged:
            return None
        own = self._by_rule(finding).steps
        return _Sorted("privileged", (Step("unprivileged"), *own))

    @cached_property
    def _is_privileged(self) -> bool:
        """A container runtime leaves /sys writable for no lesser setting."""
        context = self._context
        system = context.mounts.by_point.get("/sys")
        bounding = need(context.seen.capabilities, "the capabilities").bounding
        is_open = system is not None and system.fstype == "sysfs" and not system.read_only
        return is_open and "CAP_SYS_ADMIN" in bounding and context.runtime.is_an_engine
