"""Fills in the config's template. Every value goes in as a TOML literal, in comments too."""

import json
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from sandproof_schema.support.inert import inert_json


def literal(value: object) -> str:
    """JSON's strings and lists are TOML's, but for the one character that JSON leaves bare."""
    if hasattr(value, "__html__"):  # our own words, which the template marks as safe
        return str(value)
    return inert_json(json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f"))


def config_text(**values: object) -> str:
    template = files("sandproof") / "templates" / "fitted.toml.jinja"
    environment = Environment(
        finalize=literal, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    return environment.from_string(template.read_text("utf-8")).render(values)
