"""Reads a TOML file into a model, and says in one line what is wrong with it."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar, get_args

import tomli
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from sandproof_schema.errors import UsageError
from sandproof_schema.text import plain

MAX_BYTES = 1024 * 1024

M = TypeVar("M", bound=BaseModel)


def load_settings(path: Path, model: type[M], hints: Mapping[str, str] | None = None) -> M:
    """`hints` says what a key must be, where the model's own message would not."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise UsageError(f"{path} is larger than 1 MiB")
        return model.model_validate(tomli.loads(content.decode("utf-8-sig")))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8, which TOML requires") from None
    except ValidationError as error:
        known = _keys(model)
        problems = dict.fromkeys(_describe(one, known, hints or {}) for one in error.errors()[:20])
        raise UsageError(f"{path}: {'; '.join(problems)}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {plain(str(error))}") from None


def _describe(details: ErrorDetails, known: list[str], hints: Mapping[str, str]) -> str:
    """Names the key and never quotes its value."""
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
    key = ".".join(names)
    return f"{key}: {hints.get(key, message)}" if key else message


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
