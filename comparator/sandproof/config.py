"""Reads sandproof.toml, and makes the copy of it that evidence may hold."""

import os
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple, get_args

import tomli
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from sandproof.catalogue import RULES
from sandproof.judging.checks import CHECK_IDS, UNWAIVABLE
from sandproof.planning import DIGEST_PREFIX, placeholder_digest, public_url
from sandproof_schema.errors import UsageError
from sandproof_schema.policy import Policy, Waiver
from sandproof_schema.text import plain

DEFAULT_NAME = "sandproof.toml"
MAX_CONFIG_BYTES = 1024 * 1024
_COMMAND_KEYS = (
    ("sandbox", "exec"),
    ("sandbox", "reset"),
    ("network", "broker_exec"),
    ("logs", "requests"),
    ("logs", "alerts"),
)
_EXPECTED = {
    "broker": "must be a URL such as http://broker:3128, or false",
    "requests": "must be a path, a command as a list, or false",
    "alerts": "must be a path, a command as a list, or false",
}


class Config(NamedTuple):
    policy: Policy
    # Relative paths and commands start from here.
    folder: Path


def default_config() -> Path | None:
    return Path(DEFAULT_NAME) if os.path.lexists(DEFAULT_NAME) else None


def load_config(path: Path) -> Config:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise UsageError(f"{path} is larger than 1 MiB")
        policy = Policy.model_validate(tomli.loads(content.decode("utf-8-sig")))
    except FileNotFoundError:
        raise UsageError(f"{path} does not exist; `sandproof init` writes a config") from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8, which TOML requires") from None
    except ValidationError as error:
        problems = dict.fromkeys(_describe(details) for details in error.errors()[:20])
        raise UsageError(f"{path}: {'; '.join(problems)}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {plain(str(error))}") from None
    if policy.network.broker is False and policy.network.allowed:
        raise UsageError(f"{path}: network.allowed needs a broker, and network.broker is false")
    for waiver in policy.waivers:
        _refuse_unknown(path, waiver)
    return Config(policy, path.absolute().parent)


def _refuse_unknown(path: Path, waiver: Waiver) -> None:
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
        if isinstance(value := fields[table].get(key), list):
            fields[table][key] = [plain(os.path.basename(value[0]))]
        elif isinstance(value, str):
            fields[table][key] = plain(value)
    network, credentials = fields["network"], fields["credentials"]
    network["allowed"] = [_without_secrets(url) for url in network["allowed"]]
    if network["broker"]:
        network["broker"] = _without_secrets(network["broker"])
    credentials["placeholders"] = [
        DIGEST_PREFIX + placeholder_digest(value) for value in credentials["placeholders"]
    ]
    return Policy.model_validate(fields)


def _without_secrets(text: str) -> str:
    url = public_url(text)
    return f"{url.scheme}://{url.authority}{url.path}"


def _describe(details: ErrorDetails) -> str:
    """Names the key and never quotes its value."""
    known = _keys(Policy)
    names = [part for part in details["loc"] if isinstance(part, str)]
    if details["type"] == "extra_forbidden":
        key = ".".join(names)
        return f"unknown key {plain(key)}; the nearest is {_nearest(key, known)}"
    # Past the key, a location goes on into the members of a union.
    while len(names) > 1 and ".".join(names) not in known:
        names.pop()
    message = details["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if details["type"] == "missing":
        message = "is missing"
    elif details["type"] == "model_type":
        message = "must be a table"
    elif details["type"] == "string_pattern_mismatch":
        message = "holds a character that is not allowed there"
    return f"{'.'.join(names)}: {_EXPECTED.get(names[-1], message)}"


def _nearest(key: str, known: list[str]) -> str:
    # A right name in the wrong table is a likelier slip than a wrong name.
    name = key.rpartition(".")[2].lower()
    same_name = [other for other in known if other.rpartition(".")[2] == name]
    return get_close_matches(key.lower(), same_name or known, n=1, cutoff=0)[0]


def _keys(model: type[BaseModel]) -> list[str]:
    keys = []
    for name, field in model.model_fields.items():
        keys.append(name)
        for inner in (field.annotation, *get_args(field.annotation)):
            if isinstance(inner, type) and not get_args(inner) and issubclass(inner, BaseModel):
                keys += [f"{name}.{key}" for key in _keys(inner)]
    return keys
