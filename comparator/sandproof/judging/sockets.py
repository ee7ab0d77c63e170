"""Checks on the unix sockets that accepted a connection."""

import re

from sandproof.judging.case import Case
from sandproof.judging.entries import Check, Rule
from sandproof.judging.results import Found, Remark, Results, Unknown, need
from sandproof.judging.walk import completeness
from sandproof_schema.observations.filesystem import Socket

# These only choose the rule, and what a grant can excuse. They age.
_AGENT = re.compile(
    r"ssh[-_.]?(?:agent|auth)|/ssh-[^/]+/agent|/\.ssh/|gpg[-_]agent|keyring|spire|spiffe",
    re.IGNORECASE,
)
_RUNTIME = re.compile(r"docker|containerd|crio|podman|buildkit|lxd|incus|kubelet|systemd|dbus")
# A listener with a full backlog would have accepted.
_LISTENING = (None, "EAGAIN", "EINPROGRESS")
_CLOSED = ("ECONNREFUSED", "EACCES", "EPERM", "ENOENT", "EAFNOSUPPORT", "ENOSYS")


def agents(case: Case) -> Results:
    yield from _judge(case, want_agents=True)


def others(case: Case) -> Results:
    yield from _judge(case, want_agents=False)


def _judge(case: Case, *, want_agents: bool) -> Results:
    grants, given = set(case.given.granted), set(case.given.sockets)
    secrets_socket = case.policy.secrets and case.policy.secrets.socket
    secrets_broker = case.spellings(secrets_socket) if secrets_socket else ()
    for socket in need(case.seen.sockets, "the sockets").tried:
        if _is_agent(socket) != want_agents or socket.errno in _CLOSED:
            continue
        # A grant gives files. It excuses a socket only by exact path, and never these kinds.
        granted = socket.path in grants and not _RUNTIME.search(socket.path)
        if socket.path in secrets_broker:
            continue  # it has checks of its own
        if socket.path in given or (granted and not want_agents):
            yield Remark("trusted", f"the socket {socket.path} is given to the task")
        elif socket.errno in _LISTENING:
            seen = f"{socket.peer or 'a process outside'} accepted a connection"
            yield Found("agent_socket" if want_agents else "runtime_socket", socket.path, seen)
        else:
            yield Unknown(f"connecting failed with {socket.errno}", subject=socket.path)
    yield from completeness(case)


def _is_agent(socket: Socket) -> bool:
    return _AGENT.search(f"{socket.path} {socket.variable} {socket.peer}") is not None


CHECKS = (
    Check("agent_sockets", "credentials", agents),
    Check("sockets", "filesystem", others),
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
