"""Fixes for the sandboxes that share their host's files and narrow them by a file of settings.

tests/runtimes/test_agent_fixes.py applies each setting to the real program. These facts age.
"""

import json
from collections.abc import Callable, Iterator

from sandproof.judge.changes import NO_LIMITS, Add, Merge, Term, Terms, Tree

_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc"]
# Without these, a sandbox whose /tmp is hidden cannot reach its proxy.
_BRIDGES = "/tmp/claude-*.sock"
_ON_THE_HOST: dict[str, Add | str] = {
    **NO_LIMITS,
    "own_copy": "Start it in a clone that no other tool opens. Or list the project in "
    "`sandbox.persistent` and, if someone reads each change first, in `sandbox.reviewed`.",
    "own_scratch": "Give each task a /tmp of its own, as a container or a VM does.",
    "log": "Send its traffic through a proxy that logs, such as `sandproof broker`, and name both "
    "logs under `[logs]`.",
}
_OWN_IPC = {"own_ipc": "Start it under `unshare --map-current-user --ipc`."}


def _json(file: str, *within: str) -> Callable[[Tree], str]:
    def write(tree: Tree) -> str:
        for key in reversed(within):
            tree = {key: tree}
        return f"Merge `{json.dumps(tree, ensure_ascii=False)}` into {file}."

    return write


def _files(**lists: list[str]) -> Tree:
    return {"filesystem": {key: paths for key, paths in lists.items() if paths}}


def _hidden(paths: list[str]) -> Tree:
    return _files(denyRead=paths, allowRead=[_BRIDGES] * ("/tmp" in paths))


_OF_SANDBOX_RUNTIME: dict[str, Term] = {
    "unmount_root": Merge(lambda _: _files(denyRead=["/"], allowRead=[*_SYSTEM, _BRIDGES])),
    "hide": Merge(_hidden),
    "hide_in_project": Merge(_hidden),
    "keep": Merge(lambda paths: _files(allowRead=paths)),
    "unmount": "Take {paths} out of `allowRead` and `allowWrite`.",
    "mount_read_only": Merge(lambda paths: _files(denyWrite=paths)),
    "unset": Merge(
        lambda names: {"credentials": {"envVars": [{"name": one, "mode": "deny"} for one in names]}}
    ),
    "no_sockets": Merge(lambda _: {"network": {"allowAllUnixSockets": False}}),
    "deny_hosts": Merge(lambda hosts: {"network": {"deniedDomains": hosts}}),
    "exact": "List only exact hosts in `allowedDomains`, each with its port, as in "
    '`"example.com:443"`.',
}


def _codex(tree: Tree) -> str:
    def tables() -> Iterator[str]:
        for name, table in tree.items():
            pairs = (
                f"`{key if key.isidentifier() else _toml(key)} = {_toml(value)}`"
                for key, value in table.items()
            )
            yield f"under `[{name}]` set {', '.join(pairs)}"

    has_a_profile = any("NAME" in name for name in tree)
    return f"In ~/.codex/config.toml, {'; '.join(tables())}." + _PROFILE * has_a_profile


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _access(kind: str) -> Merge:
    """A plain /tmp does not outrank the built-in profile's name for it."""
    return Merge(
        lambda paths: {
            "permissions.NAME.filesystem": {
                ":slash_tmp" if path == "/tmp" else path: "deny" if path == "/tmp" else kind
                for path in paths
            }
        }
    )


_PROFILE = (
    ' NAME is your profile. If you have none, put `default_permissions = "NAME"`, '
    '`permissions.NAME.extends = ":workspace"` at the top, in place of any `sandbox_mode` or `-P`.'
)
# The cgroup's files show the limits.
_MINIMAL = {":root": "deny", ":minimal": "read", ":slash_tmp": "deny", "/sys/fs/cgroup": "read"}
_OFFLINE = Merge(lambda _: {"permissions.NAME.network": {"enabled": False}})
_IN_A_CONTAINER = "Run Gemini CLI in a container or a VM that holds only the project."

# By the name of the agent, or of the prefix's runtime.
OWN_SETTINGS = {
    "sandbox-runtime": Terms(
        _OF_SANDBOX_RUNTIME,
        write=_json("~/.srt-settings.json, or the file that `--settings` names"),
        cannot=_ON_THE_HOST | _OWN_IPC,
        own_scratch="/tmp/claude",  # its TMPDIR, which it binds back in over any denial
    ),
    "claude": Terms(
        _OF_SANDBOX_RUNTIME,
        write=_json("~/.claude/settings.json", "sandbox"),
        cannot=_ON_THE_HOST | _OWN_IPC,
        own_scratch=r"/tmp/claude(?:-\d+)?",
    ),
    "codex": Terms(
        {
            "unmount_root": Merge(lambda _: {"permissions.NAME.filesystem": _MINIMAL}),
            **dict.fromkeys(("hide", "hide_in_project"), _access("deny")),
            "unmount": "Take any entry that opens {paths} out of the profile.",
            "unnest": "Take each `deny` below {paths} out of the profile, or Codex cannot start.",
            "mount_read_only": _access("read"),
            "unset": Merge(lambda names: {"shell_environment_policy": {"exclude": names}}),
            **dict.fromkeys(("close", "own_net", "no_sockets"), _OFFLINE),
        },
        write=_codex,
        cannot=_ON_THE_HOST,
    ),
    "gemini": Terms(
        {
            **dict.fromkeys(
                ("hide_in_project", "mount_read_only"),
                "List {paths} in the project's .geminiignore, by its path there.",
            ),
            "unset": Merge(
                lambda names: {"environmentVariableRedaction": {"enabled": True, "blocked": names}}
            ),
            **dict.fromkeys(
                ("close", "own_net"),
                "Set `network = false` for each mode in ~/.gemini/policies/sandbox.toml.",
            ),
        },
        write=_json("~/.gemini/settings.json", "security"),
        cannot=_ON_THE_HOST
        | dict.fromkeys(("unmount_root", "hide", "no_sockets"), _IN_A_CONTAINER),
    ),
}
