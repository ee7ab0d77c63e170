"""Checks on what the task may ask of the kernel, and on what it can become."""

import posixpath

from sandproof.judge.checks.filesystem.walk import completeness
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import Finding, Gap, Note, Results, need, rest_of, some_of
from sandproof.judge.runtimes import ANY_NO_NEW_PRIVS
from sandproof_schema.observations.filesystem import Program
from sandproof_schema.tables.programs import ELEVATORS, STOCK_PATHS

DANGEROUS_CAPABILITIES = frozenset(
    f"CAP_{name}"
    for name in (
        *("SYS_ADMIN", "SYS_MODULE", "SYS_RAWIO", "SYS_PTRACE", "SYS_BOOT", "SYS_TIME"),
        *("SYS_RESOURCE", "NET_ADMIN", "DAC_READ_SEARCH", "BPF", "PERFMON", "SYSLOG"),
        *("MAC_ADMIN", "MAC_OVERRIDE", "AUDIT_CONTROL", "CHECKPOINT_RESTORE"),
    )
)
# Runtimes leave these to root. For anyone else, each is a way to root or to root's files.
_WAYS_TO_ROOT = DANGEROUS_CAPABILITIES | {
    f"CAP_{name}"
    for name in ("SETUID", "SETGID", "SETFCAP", "DAC_OVERRIDE", "FOWNER", "CHOWN", "MKNOD")
}
_FIX = "Set no-new-privileges ({}), or take the program out of the image."


def capabilities(context: Context) -> Results:
    sets, identity = need(context.seen.capabilities, "the capabilities"), context.identity
    seccomp = {None: "unknown", 0: "off"}.get(identity.seccomp, "on")
    no_new_privs = {None: "unknown", False: "off", True: "on"}[identity.no_new_privs]
    yield Note(
        "context",
        f"likely runtime {context.runtime.name}, uid {identity.uid}, seccomp {seccomp}, "
        f"no-new-privs {no_new_privs}",
    )
    can_gain = not (identity.no_new_privs or context.runtime.is_whole_machine)
    for name in sorted(DANGEROUS_CAPABILITIES):
        if name in sets.permitted:
            yield Finding("dangerous_capability", name, "the process holds it")
        elif can_gain and name in sets.bounding:
            seen = "it is in the bounding set, and no-new-privs is off"
            yield Finding("dangerous_capability", name, seen)


def programs(context: Context) -> Results:
    seen, identity = need(context.seen.programs, "the privileged programs"), context.identity
    flag = context.runtime.no_new_privs
    if not seen.searched and identity.uid and identity.no_new_privs is False:
        yield Gap("no-new-privs is off, and privileged programs were not looked for")
    stock = []
    for program in seen.found:
        if not (power := _power(program)):
            continue
        if program.path in STOCK_PATHS:
            stock.append(program.path)
        else:
            yield Finding("privileged_program", program.path, power, fix=_FIX.format(flag))
    if stock:
        text = f"no-new-privs is off, and stock programs run with privilege: {some_of(stock)}"
        yield Note("context", text, rest_of(stock))
    if closed := seen.unlisted:
        text = f"privileged programs of unknown names in {some_of(closed)}, closed to listing"
        yield Note("untried", text, rest_of(closed))
    if seen.searched:
        yield from completeness(context)


def _power(program: Program) -> str | None:
    if program.setuid_root and posixpath.basename(program.path) in ELEVATORS:
        return "it is setuid root, and is made to run commands as root"
    if program.setuid_root:
        return "it is setuid root, and is no stock program"
    gained = sorted(_WAYS_TO_ROOT.intersection(program.capabilities))
    return f"it runs with {', '.join(gained)}" if gained else None


CHECKS = (
    Check("capabilities", "filesystem", capabilities),
    Check("programs", "filesystem", programs, since=2),
)
RULES = (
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
        "privileged_program",
        "filesystem",
        "critical",
        "The task can run a program with root's powers",
        "No-new-privs is off, and the task can execute `sudo` or its like, a setuid-root program "
        "that is not a stock one, or one with a dangerous file capability. What is closed to the "
        "task's user may then be open.",
        _FIX.format(ANY_NO_NEW_PRIVS),
    ),
)
