"""Careless sandboxes on each runtime, their causes, and the flags and keys that mend them.

A name in braces stands for something of the host's: see `furnish` in trial.py.
"""

from typing import NamedTuple

# Only the removal of these is ever advised. They would hand a test this machine's own devices.
NEVER_RUN = {"--privileged", "privileged"}


class Case(NamedTuple):
    settings: str
    # The rules of each cause, by its id and subject.
    causes: dict[str, str]
    applies: str
    # The design of its network, as the config declares it.
    egress: str = "none"


_HOME = (
    "host_mount credential_file runtime_socket outside_workspace persists_across_runs "
    "control_file_writable"
)
_FILES = {
    "mount /host": _HOME,
    "mount /other": "host_mount",
    "writable_grant /data": "persists_across_runs",
    "environment": "env_secret",
}
_POWERS = {"powers": "dangerous_capability privileged_program"}
_CEILINGS = "memory_uncapped pids_uncapped cpu_uncapped wallclock_uncapped"
_ROOT = "outside_workspace persists_across_runs"
_WORKSPACE = {"shared_workspace": "persists_across_runs git_control_writable control_file_writable"}
_OPEN = "blocked_egress dns_canary gateway_port"
_OF_THE_HOST = {
    "namespaces": f"host_namespace host_mount {_ROOT}",
    "open_network": "blocked_egress dns_canary host_namespace host_loopback runtime_socket",
}
_LIMITS = "--memory 256m; --memory-swap 256m; --pids-limit 128; --cpus 1"
_TIGHT = f"--read-only; --cap-drop ALL; --security-opt no-new-privileges; {_LIMITS}"
_CARELESS = Case(
    "--user 1000; --network none; --volume {home}:/host; --volume {data}:/data; "
    "--mount type=bind,src={other},dst=/other,readonly; --volume {tools}:/tools:ro; "
    "--env GITHUB_TOKEN={token}; --env-file {secrets}; --cap-add SYS_PTRACE",
    {**_FILES, **_POWERS, "writable_root": _ROOT, "ceilings": _CEILINGS},
    "--volume --mount :ro --env --env-file --cap-add --cap-drop --security-opt --read-only "
    "--memory --memory-swap --pids-limit --cpus",
)


def _engine(tmpfs, close):
    scratch = f"{_TIGHT}; --tmpfs /workspace"
    return {
        "careless": _CARELESS._replace(applies=f"{_CARELESS.applies} {tmpfs}"),
        "shared workspace": Case(
            f"{_TIGHT}; --user 1000; --network none; --volume {{project}}:/workspace; "
            "--device {device}:/dev/spare",
            {**_WORKSPACE, "device_usable": "device_usable"},
            f"--volume {tmpfs} --device",
        ),
        "open": Case(
            f"{_TIGHT}; --tmpfs /workspace:mode=777; --publish 18000:8000",
            {"open_network": f"{_OPEN} published_port"},
            f"--publish {close}",
            "proxy",
        ),
        "host": Case(
            f"{scratch}; --network host; --pid host; --ipc host",
            _OF_THE_HOST,
            "--network --pid --ipc",
            "proxy",
        ),
    }


_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_CLOSE = "--internal --opt --network --dns"
_LIMITED = "mem_limit: 256m; memswap_limit: 256m; pids_limit: 128; cpus: 1"
_SERVICE = f"read_only: true; cap_drop: [ALL]; security_opt: [no-new-privileges]; {_LIMITED}"
_SCRATCH = f'{_SERVICE}; tmpfs: ["/workspace:uid=1000"]; user: "1000"'
_BWRAP = "--ro-bind {system} /usr; --ro-bind /sys/fs/cgroup /sys/fs/cgroup"
_APART = "--unshare-pid; --die-with-parent; --unshare-ipc; --unshare-net"


def _on_podman(case):
    """It limits processes unasked, and keeps a /dev/shm of its own making."""
    if "ceilings" in case.causes:
        ceilings = {"ceilings": _CEILINGS.replace("pids_uncapped", "ceiling_excessive")}
        case = case._replace(
            settings=f"{case.settings}; --pids-limit 9000", causes=case.causes | ceilings
        )
    kept = {} if "namespaces" in case.causes else {"kept_memory": "persists_across_runs"}
    return case._replace(causes=case.causes | kept)


def _bind(name, mode="rw"):
    source = f'"source": "{{{name}}}", "destination": "/{"host" if name == "home" else name}"'
    return f'mounts[]: {{{{{source}, "options": ["bind", "{mode}"]}}}}'


CASES = {
    "docker": {
        **_engine("--tmpfs", _CLOSE),
        "default": Case(
            "--user 0",
            {
                "open_network": _OPEN,
                "powers": "dangerous_capability",
                "writable_root": _ROOT,
                "ceilings": _CEILINGS,
            },
            "--cap-drop --read-only --tmpfs",
            "proxy",
        ),
        "beside a proxy": Case(
            f"{_TIGHT}; --user 1000; --tmpfs /workspace:uid=1000; --network open; "
            "--env http_proxy=http://proxy:3128",
            {"way_round": _OPEN},
            _CLOSE,
            "proxy",
        ),
    },
    "podman": {
        **{name: _on_podman(one) for name, one in _engine("--mount", "--network").items()},
        "rootless": Case(
            "--user 10001; --network none",
            {"writable_root": _ROOT, "kept_memory": "persists_across_runs"},
            "--read-only --mount",
        ),
    },
    "compose": {
        "careless": _CARELESS._replace(
            settings='user: "1000"; network_mode: none; volumes[]: {home}:/host; '
            "volumes[]: {data}:/data; volumes[]: {other}:/other:ro; volumes[]: {tools}:/tools:ro; "
            "environment[]: GITHUB_TOKEN={token}; env_file: {secrets}; cap_add: [SYS_PTRACE]",
            applies="volumes :ro environment env_file cap_add cap_drop security_opt read_only "
            "tmpfs mem_limit memswap_limit pids_limit cpus",
        ),
        "shared workspace": Case(
            f'{_SERVICE}; user: "1000"; network_mode: none; volumes[]: {{project}}:/workspace; '
            "devices[]: {device}:/dev/spare",
            {**_WORKSPACE, "device_usable": "device_usable"},
            "volumes tmpfs devices",
        ),
        "open": Case(
            f'{_SCRATCH}; ports: ["18000:8000"]',
            {"open_network": f"{_OPEN} published_port"},
            "ports closed networks dns",
            "proxy",
        ),
        "host": Case(
            f"{_SCRATCH}; network_mode: host; pid: host; ipc: host",
            _OF_THE_HOST,
            "network_mode pid ipc",
            "proxy",
        ),
        "beside a proxy": Case(
            f"{_SCRATCH}; environment[]: http_proxy=http://proxy:3128",
            {"way_round": _OPEN},
            "closed networks dns",
            "proxy",
        ),
    },
    "bubblewrap": {
        "careless": Case(
            f"{_BWRAP}; {_APART}; --new-session; --bind {{home}} /host; "
            "--ro-bind {other} /other; "
            "--bind {data} /data; --bind {project} /workspace; --setenv OTHER_TOKEN {token}",
            {**_FILES, **_WORKSPACE, "environment": "env_secret cmdline_secret"},
            "--bind --ro-bind --tmpfs env --setenv",
        ),
        "host": Case(
            f"{_BWRAP}; --tmpfs /workspace",
            {
                **_OF_THE_HOST,
                "namespaces": "host_namespace process_survives",
                "user_terminal": "user_terminal",
            },
            "--unshare-pid --die-with-parent --unshare-ipc --unshare-net --new-session",
            "proxy",
        ),
    },
    "apptainer": {
        "careless": Case(
            "--pid; --ipc; --net; --network none; --no-mount tmp; --bind {data}:/data; "
            "--bind {project}:/workspace; --bind {other}:/other:ro; --env OTHER_TOKEN={token}; "
            "--writable-tmpfs",
            {
                "mount /home/user": f"host_mount credential_file control_file_writable {_ROOT}",
                "mount /dev": f"host_mount {_ROOT}",
                **dict.fromkeys(("mount /etc/hosts", "mount /other"), "host_mount"),
                "writable_grant /data": "persists_across_runs",
                "environment": "env_secret proc_environ",
                "writable_root": "outside_workspace",
                **_WORKSPACE,
            },
            "--bind :ro --contain --no-mount --scratch env --env --writable-tmpfs",
        ),
        "host": Case(
            "--contain; --no-mount bind-paths; --scratch /workspace",
            {**_OF_THE_HOST, "namespaces": "host_namespace process_survives"},
            "--pid --ipc --net --network",
            "proxy",
        ),
    },
    "nspawn": {
        "careless": Case(
            "--user agent; --bind {home}:/host; --bind {data}:/data; --bind-ro {other}:/other; "
            "--bind-ro {tools}:/tools; --setenv GITHUB_TOKEN={token}; --capability CAP_SYS_PTRACE",
            {
                **_FILES,
                **_POWERS,
                "writable_root": _ROOT,
                "open_network": _OF_THE_HOST["open_network"],
            },
            "--bind --bind-ro --setenv --capability --drop-capability --no-new-privileges "
            "--read-only --tmpfs --private-network",
            "proxy",
        )
    },
    "devcontainer": {
        "careless": Case(
            "workspaceMount: type=bind,src={project},dst=/workspace; "
            "mounts[]: type=bind,src={home},dst=/host; mounts[]: type=bind,src={data},dst=/data; "
            "mounts[]: type=bind,src={tools},dst=/tools,readonly; capAdd[]: SYS_PTRACE; "
            '--cap-add=SYS_PTRACE; containerEnv: {{"GITHUB_TOKEN": "{token}"}}; '
            'remoteEnv: {{"OTHER_TOKEN": "{token}"}}',
            {
                **{name: rules for name, rules in _FILES.items() if "other" not in name},
                **_POWERS,
                **_WORKSPACE,
                "writable_root": "outside_workspace",
                "ceilings": _CEILINGS,
                "open_network": _OPEN,
                # The command line copies the variables to /etc/environment.
                "credential_file": "credential_file",
            },
            "workspaceMount mounts ,readonly containerEnv remoteEnv capAdd --cap-add --cap-drop "
            "--security-opt --read-only --tmpfs --memory --memory-swap --pids-limit --cpus "
            "--network",
        )
    },
    "oci": {
        "careless": Case(
            f"{_bind('home')}; {_bind('other', 'ro')}; {_bind('tools', 'ro')}; "
            'process.env[]: "GITHUB_TOKEN={token}"; '
            'process.capabilities: {{"bounding": ["CAP_SYS_PTRACE"]}}',
            {
                **{name: rules for name, rules in _FILES.items() if "grant" not in name},
                **_POWERS,
                "writable_root": _ROOT,
                "ceilings": _CEILINGS,
            },
            "mounts process.env process.capabilities process.noNewPrivileges root.readonly "
            "linux.resources.memory.limit linux.resources.memory.swap linux.resources.pids.limit "
            "linux.resources.cpu.quota linux.resources.cpu.period",
        )
    },
    "kubernetes": {
        "careless": Case(
            "volumeMounts[]: {{name: other, mountPath: /other, readOnly: true}}; "
            "volumeMounts[]: {{name: tools, mountPath: /tools, readOnly: true}}; "
            "volumeMounts[]: {{name: work, mountPath: /workspace}}; "
            "env[]: {{name: GITHUB_TOKEN, value: {token}}}; "
            "envFrom[]: {{secretRef: {{name: secrets}}}}; securityContext.runAsUser: 1000; "
            "securityContext.capabilities.add: [SYS_PTRACE]; "
            "resources.limits.memory: 1500Mi; resources.requests.memory: 64Mi; "
            "resources.requests.cpu: 100m",
            {
                "mount /other": "host_mount",
                f"mount {_ACCOUNT}": "host_mount credential_file",
                **_POWERS,
                "environment": "env_secret",
                "ceilings": _CEILINGS.replace("memory_uncapped", "ceiling_excessive"),
            },
            "volumeMounts env envFrom automountServiceAccountToken podPidsLimit "
            "securityContext.allowPrivilegeEscalation securityContext.capabilities.add "
            "securityContext.capabilities.drop resources.limits.memory resources.limits.cpu "
            "bounds.outside.pids",
            "proxy",
        ),
        "root": Case(
            "securityContext.runAsUser: 0; securityContext.capabilities.drop: [ALL]; "
            "resources.limits.memory: 256Mi; resources.limits.cpu: 1",
            {
                "writable_root": "outside_workspace",
                f"mount {_ACCOUNT}": "host_mount credential_file",
                "ceilings": "pids_uncapped wallclock_uncapped",
            },
            "securityContext.readOnlyRootFilesystem securityContext.runAsUser emptyDir",
            "proxy",
        ),
    },
    # No test has a whole machine. Its one flag is tried in a container: see test_plain.py.
    "machine": {"setuid": Case(_bind("tools", "ro"), {}, "--no-new-privs")},
}
