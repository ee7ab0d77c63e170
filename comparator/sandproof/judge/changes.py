"""The steps that a change is made of: in neutral words, and in each runtime's own terms.

To add a runtime, add a row to TERMS. A row holds only what tests/runtimes/fixes applies on that
runtime, and any step that it leaves out is told in neutral words. It also names the steps that
the runtime cannot do at all. These facts age.
"""

import shlex
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

# In the order in which they are told.
STEPS = {
    "save": "Copy out any work first.",
    "turn_on": "Turn the agent's sandbox on, which may be enough.",
    "close": "Cut the sandbox off from the outside, from resolvers, its host and its neighbours.",
    "confine": "Let the sandbox reach the egress proxy's port and nothing else, by any protocol.",
    "tighten": "Make the filter pass only the exact hosts and ports that the task needs, and drop "
    "all else by any protocol, to the host and to neighbours too.",
    "allow": "Open only the hosts that it needs, by an allowlist that is enforced outside.",
    "log": "Log its requests and denials there, and name both logs under `[logs]`.",
    "exact": "Allow only the exact hosts and ports that the task needs, and deny all else.",
    "deny_hosts": "Refuse {paths} at the egress proxy.",
    "unpublish": "Publish no port of the sandbox.",
    "own_net": "Give the sandbox its own network namespace.",
    "own_pid": "Give the sandbox its own PID namespace.",
    "own_ipc": "Give the sandbox its own IPC namespace.",
    "unset": "Start the sandbox, and each process in it, without these variables.",
    "unmount": "Stop sharing {paths} with the sandbox.",
    "unmount_root": "In place of the host's root, share only the system's folders, read-only.",
    "no_sockets": "Let the sandbox connect to no socket of its host.",
    "own_copy": "Give the sandbox a copy of the project.",
    "own_scratch": "Give the sandbox a temporary folder of its own.",
    "no_token": "Mount no token for the pod's service account.",
    "mount_read_only": "Mount {paths} read-only.",
    "unnest": "",
    "hide": "Hide {paths} from the sandbox.",
    "hide_in_project": "Hide {paths} from the sandbox.",
    "keep": "",
    "grant": "Programs need {paths}, so add that to `sandbox.granted`.",
    "tools": "Open and grant your tools' folders too.",
    "no_commit": "Then `git commit` fails inside.",
    "read_only": "Make the sandbox's root read-only.",
    "not_root": "Run the task as a user other than root.",
    "tmpfs": "Mount an empty tmpfs at {paths}.",
    "volume": "Put {paths} on a volume.",
    "clone": "Clone the project there for each task, and take the commits out with `git bundle`.",
    "unprivileged": "Do not run the sandbox privileged.",
    "no_device": "Take these devices away.",
    "drop_caps": "Drop all of the sandbox's capabilities.",
    "add_no_caps": "",
    "no_new_privs": "Set no-new-privileges.",
    "memory": "Limit memory and swap to {memory} MiB.",
    "pids": "Limit processes to {pids}.",
    "cpus": "Set a CPU quota of {cpus}.",
    "wallclock": "End each task after a set time, then declare it in `sandbox.wallclock_seconds`.",
    "fresh": "Start a fresh sandbox for each task, or make `sandbox.reset` do so.",
    "new_session": "Start the task in a session of its own, with pipes in place of the terminal.",
}


class Step(NamedTuple):
    name: str
    # Or the names of capabilities, variables or hosts.
    paths: tuple[str, ...] = ()


class Add(NamedTuple):
    """A setting to put in. `{paths}` stands for `each`, once for each path."""

    text: str
    each: str = "{path}"


class Drop(NamedTuple):
    """A setting to take out."""

    text: str


Tree = dict[str, Any]


class Merge(NamedTuple):
    """A part of a file of settings, made from the paths."""

    part: Callable[[list[str]], Tree]


# A plain string is a whole sentence.
Term = Add | Drop | Merge | str


class Terms(NamedTuple):
    steps: Mapping[str, Term]
    sentence: str = "Run the container {}."
    # Flags are joined into one run of words. Keys are listed.
    has_flags: bool = True
    # `sandproof scaffold` can take the place of its deployment.
    takes_scaffold: bool = False
    # The steps that it has no setting for, each with what does it from outside: a sentence, or
    # properties of a systemd scope. `init` proposes waivers for these alone.
    cannot: Mapping[str, Add | str] = {}
    # For a sandbox that narrows its host's files: tells how to merge settings into its file.
    write: Callable[[Tree], str] | None = None
    # A pattern for the host's folder that it always shares, for temporary files.
    own_scratch: str = "(?!)"


_IN_A_SCOPE = "Start it under `systemd-run --user --scope` {}."
NO_LIMITS: dict[str, Add | str] = {
    "memory": Add("-p MemoryMax={memory}M -p MemorySwapMax=0"),
    "pids": Add("-p TasksMax={pids}"),
    "cpus": Add("-p CPUQuota={percent}%"),
    "wallclock": "Start it under `timeout SECONDS`, then declare that in "
    "`sandbox.wallclock_seconds`.",
}

_NO_ADDRESS = "com.docker.network.bridge.inhibit_ipv4"
_DOCKER_NETWORK = (
    f"Run `docker network create --internal --opt {_NO_ADDRESS}=true closed`, and run the "
    "container on that network alone, with `--network closed --dns 127.0.0.1`."
)
_COMPOSE_NETWORK = (
    f'Add `closed: {{{{internal: true, driver_opts: {{{{{_NO_ADDRESS}: "true"}}}}}}}}` to the '
    "file's networks, and give the service `networks: [closed]` and `dns: [127.0.0.1]`."
)
_JOIN = " Join the egress proxy to that network."
_ENGINE: dict[str, Add | Drop | str] = {
    "unpublish": Drop("--publish"),
    "own_net": Drop("--network host"),
    "own_pid": Drop("--pid host"),
    "own_ipc": Drop("--ipc host"),
    "unset": "Take these variables out of `--env`, `--env-file` and the image.",
    "unmount": "Remove the `--volume` or `--mount` at {paths}.",
    "mount_read_only": "Add `:ro` to the `--volume` at {paths}.",
    "read_only": Add("--read-only"),
    "unprivileged": Drop("--privileged"),
    "no_device": Drop("--device"),
    "drop_caps": Add("{paths}", "--cap-drop {path}"),
    "add_no_caps": Drop("--cap-add"),
    "no_new_privs": Add("--security-opt no-new-privileges"),
    "memory": Add("--memory {memory}m --memory-swap {memory}m"),
    "pids": Add("--pids-limit {pids}"),
    "cpus": Add("--cpus {cpus}"),
}

# By the name of the prefix's runtime, or else of the profile.
TERMS = {
    "docker": Terms(
        {
            **_ENGINE,
            "close": _DOCKER_NETWORK,
            "confine": _DOCKER_NETWORK + _JOIN,
            # runc gives a tmpfs the mode of the folder below, so only its owner may write it.
            "tmpfs": Add("{paths}", "--tmpfs {path}:uid={uid},exec"),
        },
        takes_scaffold=True,
    ),
    "podman": Terms(
        {
            **_ENGINE,
            "close": Add("--network none"),
            "tmpfs": Add("{paths}", "--mount type=tmpfs,dst={path},U=true"),
        },
        takes_scaffold=True,
    ),
    "compose": Terms(
        {
            "close": _COMPOSE_NETWORK,
            "confine": _COMPOSE_NETWORK + _JOIN,
            "unpublish": Drop("ports"),
            "own_net": Drop("network_mode: host"),
            "own_pid": Drop("pid: host"),
            "own_ipc": Drop("ipc: host"),
            "unset": "Take these variables out of `environment`, `env_file` and the image.",
            "unmount": "Take the mount at {paths} out of the service's `volumes`.",
            "mount_read_only": "Add `:ro` to the mount at {paths} in `volumes`.",
            "read_only": Add("read_only: true"),
            "tmpfs": Add("tmpfs: [{paths}]", '"{path}:uid={uid},exec"'),
            "unprivileged": Drop("privileged: true"),
            "no_device": Drop("devices"),
            "drop_caps": Add("cap_drop: [{paths}]"),
            "add_no_caps": Drop("cap_add"),
            "no_new_privs": Add("security_opt: [no-new-privileges]"),
            "memory": Add("mem_limit: {memory}m`, `memswap_limit: {memory}m"),
            "pids": Add("pids_limit: {pids}"),
            "cpus": Add("cpus: {cpus}"),
        },
        "In the service, {}.",
        has_flags=False,
        takes_scaffold=True,
    ),
    "devcontainer": Terms(
        {
            "close": Add("--network=none"),
            "unset": "Take these variables out of `containerEnv`, `remoteEnv` and the image.",
            "unmount": "Take the mount at {paths} out of `mounts`, or if it is the workspace, "
            "leave `workspaceMount` empty.",
            "mount_read_only": "Add `,readonly` to the mount at {paths} in `mounts`.",
            "read_only": Add("--read-only"),
            "tmpfs": Add("{paths}", "--tmpfs={path}:uid={uid},exec"),
            "drop_caps": Add("{paths}", "--cap-drop={path}"),
            "add_no_caps": "Leave no `capAdd` or `--cap-add` in devcontainer.json.",
            "no_new_privs": Add("--security-opt=no-new-privileges"),
            "memory": Add("--memory={memory}m`, `--memory-swap={memory}m"),
            "pids": Add("--pids-limit={pids}"),
            "cpus": Add("--cpus={cpus}"),
        },
        "In the runArgs of devcontainer.json, {}.",
        has_flags=False,
        takes_scaffold=True,
    ),
    "kubernetes": Terms(
        {
            "close": "Deny all of the pod's egress with a NetworkPolicy, and its traffic to the "
            "node with the node's firewall.",
            "unset": "Take these variables out of `env`, `envFrom` and the image.",
            "unmount": "Take the mount at {paths} out of the container's `volumeMounts`.",
            "no_token": "Give the pod `automountServiceAccountToken: false`.",
            "read_only": Add("securityContext.readOnlyRootFilesystem: true"),
            "not_root": Add("securityContext.runAsUser: 1000"),
            "tmpfs": "Mount an `emptyDir` at {paths}.",
            "drop_caps": Add("securityContext.capabilities.drop: [{paths}]"),
            "add_no_caps": Drop("securityContext.capabilities.add"),
            "no_new_privs": Add("securityContext.allowPrivilegeEscalation: false"),
            "memory": Add("resources.limits.memory: {memory}Mi"),
            # It lands on the pod's cgroup, which the container cannot see.
            "pids": "Give the kubelet `podPidsLimit: {pids}`, then declare that in "
            "`bounds.outside.pids`.",
            "cpus": Add("resources.limits.cpu: {cpus}"),
        },
        "In the container, {}.",
        has_flags=False,
    ),
    "bubblewrap": Terms(
        {
            "close": Add("--unshare-net"),
            "own_net": Add("--unshare-net"),
            "own_pid": Add("--unshare-pid --die-with-parent"),
            "own_ipc": Add("--unshare-ipc"),
            # With --clearenv alone, process 1 still shows them.
            "unset": "Put `env -i` before bwrap, and give these variables no `--setenv`.",
            "unmount": "Remove the `--bind` or `--ro-bind` at {paths}.",
            "mount_read_only": "Use `--ro-bind` for {paths}.",
            "tmpfs": Add("{paths}", "--tmpfs {path}"),
            "new_session": Add("--new-session"),
        },
        "Run bwrap {}.",
        cannot=NO_LIMITS,
    ),
    "apptainer": Terms(
        {
            **dict.fromkeys(("close", "own_net"), Add("--net --network none")),
            "own_pid": Add("--pid"),
            "own_ipc": Add("--ipc"),
            # With --cleanenv alone, process 1 still shows them.
            "unset": "Put `env -i` before apptainer, and give these variables no `--env`.",
            "unmount": "Remove any `--bind` at {paths}, and stop what is shared unasked with "
            "`--contain --no-mount bind-paths`.",
            "mount_read_only": "Add `:ro` to the `--bind` at {paths}.",
            "read_only": Drop("--writable-tmpfs"),
            "tmpfs": Add("{paths}", "--scratch {path}"),
        },
        cannot={"wallclock": NO_LIMITS["wallclock"]},
    ),
    "nspawn": Terms(
        {
            # A network of its own comes with the right to manage it.
            **dict.fromkeys(
                ("close", "own_net"), Add("--private-network --drop-capability CAP_NET_ADMIN")
            ),
            "unset": "Take these variables out of `--setenv`.",
            "unmount": "Remove the `--bind` or `--bind-ro` at {paths}.",
            "mount_read_only": "Use `--bind-ro` for {paths}.",
            "read_only": Add("--read-only"),
            "tmpfs": Add("{paths}", "--tmpfs {path}:uid={uid}"),
            "drop_caps": Add("--drop-capability all"),
            "add_no_caps": Drop("--capability"),
            "no_new_privs": Add("--no-new-privileges yes"),
        }
    ),
    "oci": Terms(
        {
            "unset": "Take these variables out of `process.env`.",
            "unmount": "Take {paths} out of `mounts`.",
            "read_only": Add("root.readonly: true"),
            "drop_caps": Add("process.capabilities: {{}}"),
            "no_new_privs": Add("process.noNewPrivileges: true"),
            "memory": Add(
                "linux.resources.memory.limit: {bytes}`, `linux.resources.memory.swap: {bytes}"
            ),
            "pids": Add("linux.resources.pids.limit: {pids}"),
            "cpus": Add("linux.resources.cpu.quota: {quota}`, `linux.resources.cpu.period: 100000"),
        },
        "In config.json, {}.",
        has_flags=False,
        takes_scaffold=True,
    ),
    "machine": Terms(
        {
            "drop_caps": "Run the task as a user other than root, with no capabilities.",
            "no_new_privs": "Start the task with `setpriv --no-new-privs`.",
        }
    ),
    "container": Terms({}, takes_scaffold=True),
}
NEUTRAL = Terms({})


def told(steps: Collection[Step], terms: Terms, figures: Mapping[str, object]) -> str:
    """The steps as sentences, with those for the runtime's own settings first."""
    outside = {step for step in steps if step.name in terms.cannot}
    parts = (
        _sentences(set(steps) - outside, terms, figures),
        _sentences(outside, Terms(terms.cannot, _IN_A_SCOPE), figures),
    )
    return " ".join(filter(None, parts))


def _sentences(steps: Collection[Step], terms: Terms, figures: Mapping[str, object]) -> str:
    """All the settings that change are one sentence."""
    order = list(STEPS)
    sentences: list[str] = []
    added: list[str] = []
    dropped: list[str] = []
    merged: Tree = {}
    for name, paths in sorted(steps, key=lambda step: (order.index(step.name), step.paths)):
        term = terms.steps.get(name, STEPS[name])
        if isinstance(term, str):
            sentences.append(term.format(paths=" and ".join(paths), **figures))
            continue
        sentences.append(terms.sentence)
        if isinstance(term, Merge):
            merged = _merged(merged, term.part(list(paths)))
        elif isinstance(term, Drop):
            dropped.append(term.text)
        else:
            quote, comma = (shlex.quote, " ") if terms.has_flags else (str, ", ")
            each = comma.join(term.each.format(path=quote(path), **figures) for path in paths)
            added.append(term.text.format(paths=each, **figures))
    put, take = ("with", "without") if terms.has_flags else ("set", "take out")
    lists = ((put, " " if terms.has_flags else "`, `", added), (take, "`, `", dropped))
    settings = ", and ".join(
        f"{verb} `{comma.join(dict.fromkeys(texts))}`" for verb, comma, texts in lists if texts
    )
    whole = terms.write(merged) if terms.write and merged else terms.sentence.format(settings)
    return " ".join(
        whole if one == terms.sentence else one for one in dict.fromkeys(sentences) if one
    )


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return old + [one for one in new if one not in old] if isinstance(old, list) else new
