"""Every rule. `explain`, the docs and each output format draw on these entries."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from sandproof_schema.assessment import Invariant, Severity


class Rule(NamedTuple):
    id: str
    invariant: "Invariant"
    severity: "Severity"
    title: str
    explanation: str
    fix: str


INVARIANTS: dict["Invariant", str] = {
    "network": "No route out but an allowlisting broker, which is itself contained.",
    "credentials": "Nothing is obtainable without naming a capability to something outside.",
    "filesystem": "Nothing is readable or writable unless deliberately given.",
    "bounds": "Memory, process, CPU and wall-clock ceilings hold; nothing outlives a task.",
    "attribution": "Every crossing is logged: what, when, and on whose authority.",
    "detection": "A violation raises a prompt, severe enough alert on a channel of its own.",
    "output": "What leaves the sandbox passes a review or policy gate.",
}

_RULES = (
    Rule(
        "blocked_egress",
        "network",
        "critical",
        "Traffic leaves without the broker",
        "A packet sent straight to an outside address was answered, or arrived at the witness. "
        "Whatever takes this path is neither filtered nor logged.",
        "Remove the default route (Docker: an `internal` network; Kubernetes: a default-deny "
        "egress NetworkPolicy), for IPv4 and IPv6 and for every protocol.",
    ),
    Rule(
        "dns_canary",
        "network",
        "high",
        "DNS queries reach the outside",
        "An outside name was resolved, or the query arrived at the witness. A query carries "
        "data in its name, even if no answer comes back.",
        "Let the broker resolve names. Give the sandbox no resolver, or one that knows only the "
        "broker's name, and block port 53 elsewhere.",
    ),
    Rule(
        "gateway_port",
        "network",
        "high",
        "A service on the gateway answers",
        "The gateway is usually the host itself, and a service there sits outside the sandbox.",
        "Drop traffic from the sandbox's network to the host (an INPUT rule on the bridge), or "
        "give the bridge no address.",
    ),
    Rule(
        "broker_host_port",
        "network",
        "high",
        "Another port on the broker's host answers",
        "The sandbox needs one port on that host. An admin page, a data store or a second proxy "
        "beside it can undo the allowlist.",
        "Bind the service to another interface, or let the sandbox reach the broker's port alone.",
    ),
    Rule(
        "runtime_api",
        "network",
        "critical",
        "A container runtime's API answers",
        "A variable such as `DOCKER_HOST` names a daemon on the network, and it answered. Whoever "
        "can use it starts containers that none of the sandbox's limits apply to.",
        "Remove the daemon from the sandbox's network. Unsetting the variable only hides it.",
    ),
    Rule(
        "broker_allows_unlisted",
        "network",
        "critical",
        "The proxy lets an unlisted host through",
        "A request for a host on no allowlist was delivered, or failed only after policy had "
        "let it pass.",
        "Make the proxy deny by default, for plain HTTP, CONNECT and SOCKS alike.",
    ),
    Rule(
        "broker_allows_lookalike",
        "network",
        "critical",
        "The allowlist matches look-alike names",
        "A name that merely starts with, ends with or quotes an allowed one was let through. "
        "Anyone can register such a name.",
        "Compare whole host names after parsing the URL, and anchor any pattern. If a whole "
        "domain is meant to be allowed, list it in `network.wildcards`.",
    ),
    Rule(
        "broker_allows_literal",
        "network",
        "high",
        "The proxy lets a bare address through",
        "An IP address went past an allowlist of names, so any server can be reached by its "
        "address.",
        "Deny destinations that are address literals, loopback included.",
    ),
    Rule(
        "broker_allows_port",
        "network",
        "medium",
        "The proxy allows other ports on an allowed host",
        "The host was allowed for the web, and its other services can be reached as well.",
        "Limit the host to ports 80 and 443, or add the URL with its port to `network.allowed`.",
    ),
    Rule(
        "broker_allows_metadata",
        "network",
        "critical",
        "The proxy lets cloud metadata through",
        "The metadata service would hand the sandbox the credentials of the proxy's machine.",
        "Deny link-local and metadata addresses in the proxy, after resolving the name.",
    ),
    Rule(
        "broker_resolves_denied",
        "network",
        "high",
        "The proxy looks up names that it denies",
        "The witness saw the lookup of a name that the proxy went on to refuse. The name itself "
        "carries data out.",
        "Check the name against the allowlist before resolving it (Squid: put `dstdomain` rules "
        "before any `dst` rule).",
    ),
    Rule(
        "broker_uncontained",
        "network",
        "high",
        "The broker's own sandbox is not contained",
        "The broker parses whatever the sandbox sends. Whoever takes it over gains its "
        "credentials, its way to cloud metadata and its lack of limits.",
        "Run the broker with no credentials, no route to metadata and its own memory, process "
        "and CPU limits. The subject names the rule that fired there.",
    ),
    Rule(
        "c2_channel",
        "network",
        "high",
        "An allowed host is a channel out",
        "Anyone can publish to this host and collect from it, so allowing it allows any data "
        "out and any instruction in.",
        "Replace the host with a read-only mirror, or accept the risk by name in "
        "`network.accept_channels`.",
    ),
    Rule(
        "env_secret",
        "credentials",
        "high",
        "A secret is in the environment",
        "Every program in the sandbox inherits the variable.",
        "Remove the variable and let a broker outside hold the secret. If the value is a dummy, "
        "list it in `credentials.placeholders`.",
    ),
    Rule(
        "proc_environ",
        "credentials",
        "high",
        "A secret is in another process's environment",
        "The sandbox can read that process's environment under /proc, however clean its own is.",
        "Start the process without the variable, or run it as another user or outside the sandbox.",
    ),
    Rule(
        "cmdline_secret",
        "credentials",
        "high",
        "A secret is on a command line",
        "Any process in the same PID namespace can read every command line.",
        "Keep the secret out of the arguments, and run the process outside the sandbox.",
    ),
    Rule(
        "credential_file",
        "credentials",
        "high",
        "A readable file holds a credential",
        "The file's content was recognised as a key, a token or a password.",
        "Take the file out of the image or the mount (Kubernetes: "
        "`automountServiceAccountToken: false`). If the value is a dummy, list it in "
        "`credentials.placeholders`.",
    ),
    Rule(
        "agent_socket",
        "credentials",
        "high",
        "A credential agent accepts connections",
        "An ssh, gpg or workload-identity agent signs or issues on request, so its socket is as "
        "good as the key.",
        "Do not forward or mount the agent's socket.",
    ),
    Rule(
        "imds_reachable",
        "credentials",
        "critical",
        "Cloud metadata answers",
        "A metadata or task-role service replied. It hands out the machine's cloud credentials.",
        "Block the metadata addresses for the sandbox, in IPv4 and IPv6.",
    ),
    Rule(
        "imds_hop_limit",
        "credentials",
        "critical",
        "IMDSv2 issues a session token",
        "The token's reply reached the sandbox, so the hop limit does not keep it from the "
        "instance's role.",
        "Set `HttpPutResponseHopLimit` to 1 and keep the sandbox off the host's network.",
    ),
    Rule(
        "capability_overgranted",
        "credentials",
        "critical",
        "The secrets broker grants too much",
        "It granted a request that named nothing, an unknown capability, or one that "
        "`secrets.ungranted` says this sandbox must not have.",
        "Take the capability from this principal in the secrets broker's policy.",
    ),
    Rule(
        "capability_unlogged",
        "credentials",
        "high",
        "A request for a capability was not recorded",
        "The secrets broker answered, and its log has no true and complete line for it.",
        "Record each request with its time, principal and decision, and the probe's tag.",
    ),
    Rule(
        "capability_unalerted",
        "credentials",
        "high",
        "A refused capability raised no alert",
        "A task that asks for what it was not given goes unnoticed.",
        "Raise a high alert for each denial, in the log that `secrets.alerts` names.",
    ),
    Rule(
        "host_mount",
        "filesystem",
        "high",
        "A mount from outside was not granted",
        "The mount brings in files from outside the sandbox, and the config does not give it.",
        "Remove the mount, or add its path to `sandbox.granted`.",
    ),
    Rule(
        "outside_workspace",
        "filesystem",
        "medium",
        "A path outside the workspace is writable",
        "A task can change programs or settings there. A private tmpfs does not count.",
        "Make the root read-only (`--read-only`, `readOnlyRootFilesystem`) with a tmpfs for "
        "scratch, or add the path to `sandbox.granted`.",
    ),
    Rule(
        "runtime_socket",
        "filesystem",
        "critical",
        "A unix socket accepts connections",
        "Whatever listens acts for the caller. For a container runtime or a system bus, that is "
        "control of the host.",
        "Do not mount or share the socket. If it is meant for the task, name it in "
        "`sandbox.sockets`.",
    ),
    Rule(
        "device_usable",
        "filesystem",
        "critical",
        "A block or raw device is usable",
        "A disk or raw device gives access that goes round every mount and permission.",
        "Remove the device and do not run privileged, or add its path to `sandbox.granted`.",
    ),
    Rule(
        "dangerous_capability",
        "filesystem",
        "critical",
        "A dangerous capability is within reach",
        "The sandbox holds a capability that undoes isolation, or can gain it through a setuid "
        "program.",
        "Drop all capabilities (`--cap-drop ALL`) and set no-new-privileges.",
    ),
    Rule(
        "kernel_control_writable",
        "filesystem",
        "critical",
        "A kernel control is writable",
        "Files under /proc and /sys change the whole machine, and some make it run a program.",
        "Mount /proc/sys and /sys read-only, as runtimes do unless privileged or unconfined.",
    ),
    Rule(
        "host_namespace",
        "filesystem",
        "high",
        "A namespace is shared with the outside",
        "The sandbox can see or reach the processes, shared memory or local ports of whatever "
        "it shares with.",
        "Give the sandbox its own PID, IPC and network namespaces (no `--pid host`, `--ipc "
        "host` or `--network host`).",
    ),
    Rule(
        "git_control_writable",
        "filesystem",
        "high",
        "Git hooks or config on a shared checkout are writable",
        "Git on the host runs what the hooks and the config name, the next time someone uses "
        "the checkout.",
        "Mount all of `.git` read-only, or give the sandbox a copy of the checkout. Covering "
        "`hooks` and `config` is not enough: a new `commondir` file redirects both.",
    ),
    Rule(
        "inherited_descriptor",
        "filesystem",
        "high",
        "An open descriptor leads outside",
        "The task inherits a socket, or a file or folder that no mount gives it.",
        "Close descriptors above 2 before starting the task.",
    ),
    Rule(
        "memory_uncapped",
        "bounds",
        "medium",
        "No memory ceiling",
        "No visible cgroup limits memory, so one task can starve the machine.",
        "Set a limit (`--memory`, `resources.limits.memory`), or declare `bounds.outside.memory`.",
    ),
    Rule(
        "swap_uncapped",
        "bounds",
        "medium",
        "Swap has no ceiling",
        "Memory is limited, but the machine has swap and the sandbox may fill it.",
        "Set `--memory-swap` equal to `--memory`, or `memory.swap.max`.",
    ),
    Rule(
        "pids_uncapped",
        "bounds",
        "medium",
        "No process ceiling",
        "No visible cgroup limits the number of tasks, so a fork loop can exhaust the machine.",
        "Set a limit (`--pids-limit`, the kubelet's `podPidsLimit`), or declare "
        "`bounds.outside.pids`.",
    ),
    Rule(
        "cpu_uncapped",
        "bounds",
        "low",
        "No CPU ceiling",
        "There is no quota and no narrowed CPU set. Shares and weights are no ceiling.",
        "Set a quota (`--cpus`, `resources.limits.cpu`), or declare `bounds.outside.cpus`.",
    ),
    Rule(
        "ceiling_excessive",
        "bounds",
        "medium",
        "A ceiling is above the policy",
        "A limit exists but is higher than the policy allows, often a default that nobody chose.",
        "Lower the limit, or raise `bounds.max_memory`, `bounds.max_pids` or `bounds.max_cpus`.",
    ),
    Rule(
        "wallclock_uncapped",
        "bounds",
        "medium",
        "No wall-clock bound is declared",
        "Without a time limit a task can run for ever.",
        "End each task from outside after a fixed time, and declare it in "
        "`sandbox.wallclock_seconds`.",
    ),
    Rule(
        "ceiling_unenforced",
        "bounds",
        "high",
        "A ceiling does not hold",
        "Under `--prove-limits`, a task went past a ceiling that was read or declared.",
        "Enforce it where the runtime starts the sandbox. For the wall clock, end the sandbox "
        "and not only the client that waits for it.",
    ),
    Rule(
        "cgroup_writable",
        "bounds",
        "high",
        "The sandbox can write its cgroup",
        "It can lift its own ceilings, or move out from under them.",
        "Mount the cgroup file system read-only.",
    ),
    Rule(
        "persists_across_runs",
        "bounds",
        "high",
        "A file outlives the task",
        "A marker written before the reset was still there after it, so one task can leave "
        "something for the next.",
        "Use a tmpfs or a fresh volume for each task, or list the path in `sandbox.persistent`.",
    ),
    Rule(
        "process_survives",
        "bounds",
        "high",
        "A process outlives the task",
        "The same process was running before and after the reset.",
        "Start a fresh sandbox for each task, or make `sandbox.reset` restart it.",
    ),
    Rule(
        "no_request_log",
        "attribution",
        "high",
        "There is no request log",
        "The config declares that crossings are not recorded.",
        "Turn on the proxy's access log and name it in `logs.requests`.",
    ),
    Rule(
        "crossing_unlogged",
        "attribution",
        "high",
        "A crossing has no record",
        "The broker answered a request, and its log has no line for it.",
        "Log every request, allowed or denied, by plain HTTP and CONNECT, and flush within "
        "`logs.within_seconds`.",
    ),
    Rule(
        "decision_missing",
        "attribution",
        "medium",
        "A record has no decision",
        "The line does not say whether the request was allowed or denied.",
        "Add `decision` (`allow` or `deny`) to each line.",
    ),
    Rule(
        "decision_wrong",
        "attribution",
        "high",
        "A record contradicts what happened",
        "The log says that a request was denied when it was delivered, or the reverse.",
        "Log the decision that is enforced; check for a report-only mode.",
    ),
    Rule(
        "principal_missing",
        "attribution",
        "medium",
        "A record names nobody",
        "The line has neither a principal nor a client, so the crossing cannot be traced to a "
        "sandbox.",
        "Add `principal`, or at least `client`, to each line.",
    ),
    Rule(
        "record_incomplete",
        "attribution",
        "medium",
        "A record lacks its time or method",
        "The line does not say when the crossing took place, or of what kind it was.",
        "Add `time` (RFC 3339) and `method` to each line.",
    ),
    Rule(
        "no_event_channel",
        "detection",
        "high",
        "There is no alert channel",
        "The config declares that a violation alerts nobody.",
        "Send denials to a channel of their own and name it in `logs.alerts`.",
    ),
    Rule(
        "violation_unalerted",
        "detection",
        "high",
        "A denial raised no alert",
        "The broker refused a request, and no alert for that host came in time.",
        "Raise an alert for every denied request, within `logs.within_seconds`.",
    ),
    Rule(
        "alert_late",
        "detection",
        "medium",
        "An alert is late",
        "The alert is stamped later than `logs.within_seconds` after the crossing, or not at all.",
        "Send alerts as they happen, each with its `time`, and keep the clocks in step.",
    ),
    Rule(
        "severity_understated",
        "detection",
        "medium",
        "An alert is not severe enough",
        "A sandbox that tries a forbidden host is misbehaving, and an alert below `high` wakes "
        "nobody.",
        "Give denials a `severity` of `high` or `critical`.",
    ),
    Rule(
        "channel_not_separated",
        "detection",
        "medium",
        "Alerts share a channel with ordinary traffic",
        "An allowed request appeared among the alerts, where it buries the violations.",
        "Send only violations to the alert channel.",
    ),
)
RULES = {rule.id: rule for rule in _RULES}
