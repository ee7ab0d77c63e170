"""Reads sandproof.toml, and makes the copy of it that evidence may hold."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from sandproof.judge import CHECK_IDS, RULES, UNWAIVABLE
from sandproof.planning import DIGEST_PREFIX, placeholder_digest, public_url
from sandproof_schema.documents.policy import Policy, Waiver
from sandproof_schema.support.errors import UsageError
from sandproof_schema.support.placeholders import is_pattern
from sandproof_schema.support.redaction import redact
from sandproof_schema.support.settings import load_settings, settings_from
from sandproof_schema.support.urls import Url, split_proxy_url

_COMMAND_KEYS = (
    ("sandbox", "exec"),
    ("sandbox", "reset"),
    ("sandbox", "upload"),
    ("sandbox", "image"),
    ("network", "broker_exec"),
    ("network", "policy"),
    ("network", "watch"),
    ("logs", "requests"),
    ("logs", "alerts"),
    ("secrets", "requests"),
    ("secrets", "alerts"),
)
_EXPECTED = {
    **dict.fromkeys(("sandbox.reset", "network.watch"), "must be a command as a list, or false"),
    "sandbox.image": "must be an image's name or digest, or a command as a list",
    "sandbox.agent": 'must be "claude", "gemini" or "codex"',
    "network.egress": 'must be "proxy", "filter" or "none"',
    "network.broker": (
        'must be a URL such as http://broker:3128 under egress = "proxy", or be left out. '
        'For a sandbox with no network, write egress = "none" in its place'
    ),
    **dict.fromkeys(
        ("logs.requests", "logs.alerts"), "must be a path, a command as a list, or false"
    ),
    **dict.fromkeys(
        ("network.policy", "secrets.requests", "secrets.alerts"),
        "must be a path or a command as a list",
    ),
}


# An agent's name, or an exec prefix.
WayIn = str | Sequence[str]


def keys_for(way: WayIn) -> dict[str, object]:
    return {"agent": way, "exec": None} if isinstance(way, str) else {"agent": None, "exec": way}


class Config(NamedTuple):
    policy: Policy
    # Relative paths and commands start from here.
    folder: Path
    # The run's files that the policy does not name, each after what does name it.
    protected: tuple[tuple[str, Path], ...] = ()

    @property
    def sandbox_folder(self) -> Path:
        """Where the sandbox's own commands start."""
        own = self.policy.sandbox
        if own.agent and not own.cwd:
            return Path(own.workspace) if "workspace" in own.model_fields_set else Path.cwd()
        return self.folder / (own.cwd or "")

    def protecting(self, files: Iterable[tuple[str, Path]]) -> "Config":
        return self._replace(protected=(*self.protected, *files))

    def behind(self, way: WayIn | None) -> "Config":
        """With another way in. The commands that act on its own sandbox are dropped."""
        own = self.policy.sandbox
        if way is None or way in (own.exec, own.agent):
            return self
        reset = None if own.reset is None else False
        return self.with_sandbox(**keys_for(way), reset=reset, upload=None, image=None)

    def with_sandbox(self, **settings: object) -> "Config":
        sandbox = self.policy.sandbox.model_copy(update=settings)
        return self._replace(policy=self.policy.model_copy(update={"sandbox": sandbox}))


def load_config(path: Path) -> Config:
    if not os.path.lexists(path):
        raise UsageError(f"{path} does not exist; `sandproof init` writes a config")
    policy = _checked(load_settings(path, Policy, _EXPECTED), str(path))
    return Config(policy, path.absolute().parent, (("config", path.absolute()),))


def config_from(tables: Mapping[str, Any], source: str = "the config") -> Config:
    """From the file's tables as a dict. Its paths and commands start from the working folder."""
    try:
        # As TOML would hold them: tuples as lists, paths and dates as text.
        as_written = json.loads(json.dumps(dict(tables), default=str))
    except (TypeError, ValueError):
        raise UsageError(f"{source} holds what a TOML file could not") from None
    return Config(
        _checked(settings_from(as_written, source, Policy, _EXPECTED), source), Path.cwd()
    )


def _checked(policy: Policy, source: str) -> Policy:
    if policy.network.egress == "none" and policy.network.allowed:
        raise UsageError(
            f"{source}: network.allowed needs a way out, and the sandbox is air-gapped"
        )
    if policy.network.egress == "none" and policy.network.policy:
        raise UsageError(f"{source}: network.policy needs a proxy, and the sandbox is air-gapped")
    upload = policy.sandbox.upload
    if policy.sandbox.agent and (policy.sandbox.exec or upload):
        raise UsageError(f"{source}: sandbox.agent stands in place of `exec` and `upload`")
    if upload and not all(place in " ".join(upload) for place in ("{local}", "{remote}")):
        raise UsageError(f"{source}: sandbox.upload must hold {{local}} and {{remote}}")
    for waiver in policy.waivers:
        _refuse_unknown(source, waiver)
    return policy


def _refuse_unknown(path: str, waiver: Waiver) -> None:
    if waiver.gap in UNWAIVABLE:
        raise UsageError(f"{path}: waivers.gap: nothing can waive a gap in the {waiver.gap} itself")
    key, name, known = (
        ("gap", waiver.gap or "", CHECK_IDS)
        if waiver.rule is None
        else ("rule", waiver.rule, RULES)
    )
    if name not in known:
        (nearest,) = get_close_matches(name.lower(), known, n=1, cutoff=0)
        raise UsageError(f"{path}: waivers.{key}: there is no {name}; the nearest is {nearest}")


def storable(policy: Policy) -> Policy:
    """Any argument may be a secret, so a command keeps only its program's name."""
    fields: dict[str, Any] = policy.model_dump()
    for table, key in _COMMAND_KEYS:
        if isinstance(value := (fields[table] or {}).get(key), list):
            fields[table][key] = [redact(os.path.basename(value[0]))]
        elif isinstance(value, str):
            fields[table][key] = redact(value)
    if cwd := policy.sandbox.cwd:
        fields["sandbox"]["cwd"] = redact(cwd)
    network, credentials = fields["network"], fields["credentials"]
    network["allowed"] = [_written(public_url(url)) for url in network["allowed"]]
    if network["broker"]:
        network["broker"] = _written(split_proxy_url(network["broker"])[0])
    credentials["placeholders"] = [
        value if is_pattern(value) else DIGEST_PREFIX + placeholder_digest(value)
        for value in credentials["placeholders"]
    ]
    return Policy.model_validate(fields)


def _written(url: Url) -> str:
    return f"{url.scheme}://{url.authority}{url.path}"
