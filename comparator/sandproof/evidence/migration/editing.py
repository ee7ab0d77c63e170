"""Edits copies of JSON objects whose shape nobody has checked yet."""

from collections.abc import Callable, Mapping
from typing import Any

Fields = Mapping[str, Any]
Step = Callable[[Fields], Fields]


def at(fields: Fields, place: str, step: Step) -> Fields:
    """With `step` applied to the object at a dotted place, or to each object of a list there."""
    key, _, rest = place.partition(".")

    def edited(value: object) -> object:
        if not isinstance(value, Mapping):
            return value
        return at(value, rest, step) if rest else step(value)

    if key not in fields:
        return fields
    value = fields[key]
    return {**fields, key: [*map(edited, value)] if isinstance(value, list) else edited(value)}


def without(fields: Fields, *keys: str) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in keys}


def value_at(fields: object, place: str) -> object:
    for key in place.split("."):
        fields = fields.get(key) if isinstance(fields, Mapping) else None
    return fields
