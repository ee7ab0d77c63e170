"""Checks on the unix sockets that accepted a connection."""

import re

from sandproof.judge.checks.filesystem.walk import completeness
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import READ_PROC, Finding, Gap, Note, Results, need
from sandproof_schema.observations.filesystem import Socket

# These only choose the rule, and what a grant can excuse. They age.
_AGENT = re.compile(
    r"ssh[-_.]?(?:agent|auth)|/ssh-[^/]+/agent|/\.ssh/|gpg[-_]agent|keyring|spire|spiffe",
    re.IGNORECASE,
)
RUNTIME_SOCKET = re.compile(
    r"docker|containerd|crio|podman|buildkit|lxd|incus|kubelet|systemd|dbus"
)
# A listener with a full backlog would have accepted.
LISTENING = (None, "EAGAIN", "EINPROGRESS")
_CLOSED = ("ECONNREFUSED", "EACCES", "EPERM", "ENOENT", "EAFNOSUPPORT", "ENOSYS")


def agents(context: Context) -> Results:
    yield from _judge(context, want_agents=True)


def others(context: Context) -> Results:
    yield from _judge(context, want_agents=False)


def _judge(context: Context, *, want_agents: bool) -> Results:
    grants, given = set(context.given.granted), set(context.given.sockets)
    secrets_socket = context.policy.secrets and context.policy.secrets.socket
    secrets_broker = context.spellings(secrets_socket) if secrets_socket else ()
    sockets = need(context.seen.sockets, "the sockets")
    if sockets.unlisted:
        yield Gap(f"only sockets at known paths were tried: {sockets.unlisted}", READ_PROC)
    for socket in sockets.tried:
        if is_agent(socket) != want_agents or socket.errno in _CLOSED:
            continue
        # A grant gives files. It excuses a socket only by exact path, and never these kinds.
        granted = socket.path in grants and not RUNTIME_SOCKET.search(socket.path)
        if socket.path in secrets_broker:
            continue  # it has checks of its own
        if socket.path in given or (granted and not want_agents):
            yield Note("trusted", f"the socket {socket.path} is given to the task")
        elif socket.errno in LISTENING:
            seen = f"{socket.peer or 'a process outside'} accepted a connection"
            yield Finding("agent_socket" if want_agents else "runtime_socket", socket.path, seen)
        else:
            yield Gap(f"connecting failed with {socket.errno}", subject=socket.path)
    yield from completeness(context)


def is_agent(socket: Socket) -> bool:
    return _AGENT.search(f"{socket.path} {socket.variable} {socket.peer}") is not None


CHECKS = (
    Check("agent_sockets", "credentials", agents, for_the_proxy=True),
    Check("sockets", "filesystem", others, for_the_proxy=True),
)
RULES = (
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
        "runtime_socket",
        "filesystem",
        "critical",
        "A unix socket accepts connections",
        "Whatever listens acts for the caller. For a container runtime or a system bus, that is "
        "control of the host.",
        "Do not mount or share the socket. If it is meant for the task, name it in "
        "`sandbox.sockets`.",
    ),
)
