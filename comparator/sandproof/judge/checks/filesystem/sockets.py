"""Checks on the unix sockets that accepted a connection."""

import re
from contextlib import suppress
from functools import partial

from sandproof.judge.checks.filesystem.walk import completeness
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import (
    READ_PROC,
    CannotJudge,
    Finding,
    Gap,
    Note,
    Results,
    need,
    rest_of,
    some_of,
)
from sandproof_schema.observations.filesystem import Socket
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.tables.agents import AGENT_PATHS, AGENT_PROGRAMS, RELAY_PROGRAMS

# For a socket that is served outside, these only choose the rule, and what a grant can excuse.
_AGENT = re.compile(
    r"ssh[-_.]?(?:agent|auth)|/ssh-[^/]+/agent|/\.ssh/|gpg[-_]agent|keyring|spire|spiffe",
    re.IGNORECASE,
)
_AGENT_PATH = re.compile("|".join(AGENT_PATHS), re.IGNORECASE)
_RUNTIME = re.compile(r"docker|containerd|crio|podman|buildkit|lxd|incus|kubelet|systemd|dbus")
# The ends of sandbox-runtime's proxy, whose requests have checks of their own.
_BRIDGE = re.compile(r"/(?:claude-(?:http|socks)-[0-9a-f]{16}|srt-mux-\d+-\w+)\.sock$")
# A listener with a full backlog would have accepted.
LISTENING = (None, "EAGAIN", "EINPROGRESS")
_CLOSED = ("ECONNREFUSED", "EACCES", "EPERM", "ENOENT", "EAFNOSUPPORT", "ENOSYS")


def _judge(context: Context, *, want_agents: bool) -> Results:
    grants, given = set(context.given.granted), set(context.given.sockets)
    secrets_socket = context.policy.secrets and context.policy.secrets.socket
    secrets_broker = context.spellings(secrets_socket) if secrets_socket else ()
    sockets = need(context.seen.sockets, "the sockets")
    if sockets.unlisted:
        yield Gap(f"only sockets at known paths were tried: {sockets.unlisted}", READ_PROC)
    own = []
    for socket in (*sockets.tried, *sockets.held):
        if is_agent(socket) != want_agents or socket.errno in _CLOSED:
            continue
        # A grant gives files. It excuses a socket only by exact path, and never these kinds.
        granted = socket.path in grants and not _RUNTIME.search(socket.path)
        is_a_bridge = context.facts.entered_by in ("sandbox-runtime", "claude")
        if socket.path in secrets_broker or (is_a_bridge and _BRIDGE.search(socket.path)):
            continue  # it has checks of its own
        if socket.path in given or (granted and not want_agents):
            yield Note("trusted", f"the socket {socket.path} is given to the task")
        elif socket.errno not in LISTENING:
            yield Gap(f"connecting failed with {socket.errno}", subject=socket.path)
        elif _takes_status(context, socket):
            yield Note("context", f"{context.runtime.name} takes status messages at {socket.path}")
        elif not is_the_tasks(socket):
            rule = "agent_socket" if want_agents else "runtime_socket"
            yield Finding(rule, socket.path, _seen(socket))
        elif isinstance(socket.named_by, Unmeasured):
            reason = f"it may be a credential relay: {socket.named_by.unmeasured}"
            yield Gap(reason, subject=socket.path)
        else:
            own.append(socket.path)
    if own:
        yield Note("context", f"the task's own processes serve {some_of(own)}", rest_of(own))
    yield from completeness(context)


def _takes_status(context: Context, socket: Socket) -> bool:
    """Not one that is bound in at that path, nor one that a process in sight serves."""
    is_unseen = not (socket.peer or socket.servers)
    with suppress(CannotJudge):
        is_there = socket.path == context.runtime.status_socket
        return is_there and is_unseen and context.mounts.is_private_scratch(socket.path)
    return False


def is_agent(socket: Socket) -> bool:
    """Inside, a name that only looks like an agent's is not enough, since most are harmless."""
    if not set(socket.servers).isdisjoint(AGENT_PROGRAMS) or isinstance(socket.named_by, str):
        return True
    if socket.inside:
        return bool(_AGENT_PATH.search(socket.path) or _AGENT.search(socket.variable or ""))
    return _AGENT.search(f"{socket.path} {socket.variable} {socket.peer}") is not None


def is_the_tasks(socket: Socket) -> bool:
    """It gives the task nothing that the task could not do for itself."""
    is_relay = not set(socket.servers).isdisjoint(RELAY_PROGRAMS)
    return socket.inside and not (is_relay or is_agent(socket))


def _seen(socket: Socket) -> str:
    server = some_of(socket.servers) or socket.peer or "a process outside"
    named = f", and {socket.named_by} names it" if isinstance(socket.named_by, str) else ""
    return f"{server} {'listens on it' if socket.inside else 'accepted a connection'}{named}"


CHECKS = (
    Check("agent_sockets", "credentials", partial(_judge, want_agents=True), for_the_proxy=True),
    Check("sockets", "filesystem", partial(_judge, want_agents=False), for_the_proxy=True),
)
RULES = (
    Rule(
        "agent_socket",
        "credentials",
        "high",
        "A credential agent accepts connections",
        "An ssh, gpg or workload-identity agent, or a relay for git's credentials, signs or issues "
        "on request, so its socket is as good as the key.",
        "Do not forward or mount the agent's socket, or run one in the sandbox.",
    ),
    Rule(
        "runtime_socket",
        "filesystem",
        "critical",
        "A unix socket accepts connections",
        "What listens outside, or as another user, acts for the caller. For a container runtime or "
        "a system bus, that is control of the host.",
        "Do not mount or share the socket. If it is meant for the task, name it in "
        "`sandbox.sockets`.",
    ),
)
