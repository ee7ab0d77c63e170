"""Reads what `network.policy` names, and tells by its content which proxy it is for."""

import os
import re
from contextlib import suppress
from pathlib import Path

from sandproof.collect.allowlist.implied import implied
from sandproof.collect.allowlist.reading import MAX_BYTES, Files, ProxyPolicy, Unreadable, decoded
from sandproof.config import Config
from sandproof.support.commands import run_command
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.support.errors import SandproofError

_SETTINGS = re.compile(r'\s*\{.*"(?:network|sandbox|permissions)"\s*:', re.DOTALL)
_SQUID = re.compile(r"^[ \t]*(?:http_access|acl|include|https?_port)[ \t]+[^\s=:]", re.MULTILINE)
_BROKER = re.compile(r"^[ \t\[\"']*principals[\"' \t]*[\]=]", re.MULTILINE)
_SMOKESCREEN = re.compile(r"\bservices[\"' ]*:")


def read_named(config: Config) -> ProxyPolicy | Unmeasured | None:
    source = config.policy.network.policy
    try:
        if isinstance(source, list):
            return parse(_printed(source, config), "the output", Files(None))
        return _from_path(source, Files(config.folder)) if source else implied(config)
    except SandproofError as error:
        return Unmeasured(unmeasured=str(error))


def paths_behind(config: Config) -> list[Path]:
    """The file that `network.policy` names, and those that it draws on."""
    files = Files(config.folder)
    if isinstance(source := config.policy.network.policy, str):
        with suppress(SandproofError):
            _from_path(source, files)
    return files.paths


def parse(text: str, name: str, files: Files) -> ProxyPolicy:
    """Raises SandproofError. Each reader is imported only once it is needed."""
    if not text.strip():
        raise Unreadable(f"{name} is empty")
    if _SETTINGS.match(text):
        from sandproof.collect.allowlist.agent_settings import AgentSettings

        return AgentSettings({name: text})
    if _SQUID.search(text):
        from sandproof.collect.allowlist.squid import SquidPolicy

        return SquidPolicy(text, name, files)
    if _BROKER.search(text):
        from sandproof.collect.allowlist.broker_file import BrokerPolicy

        return BrokerPolicy(text, name)
    if _SMOKESCREEN.search(text):
        from sandproof.collect.allowlist.smokescreen import SmokescreenPolicy

        return SmokescreenPolicy(text, name)
    raise Unreadable(
        f"{name} is no Squid config, Smokescreen ACL or policy of `sandproof broker`, and holds no "
        "settings of sandbox-runtime or Claude Code"
    )


def _from_path(source: str, files: Files) -> ProxyPolicy:
    assert files.folder
    path = files.folder / os.path.expanduser(source)
    files.folder = path.parent
    return parse(files.text(path.name, path.name), path.name, files)


def _printed(command: list[str], config: Config) -> str:
    timeout = config.policy.sandbox.timeout_seconds
    done = run_command(command, timeout=timeout, max_output=MAX_BYTES, cwd=config.folder)
    if done.exit_code:
        raise Unreadable(f"{os.path.basename(command[0])} exited with status {done.exit_code}")
    return decoded(done.stdout, "the output")
