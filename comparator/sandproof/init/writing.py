"""Fills in the config's template. Every value goes in as a TOML literal, in comments too."""

import json
import textwrap
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from sandproof.init.examples import Example
from sandproof.judge import watch_prefix
from sandproof.support.prefixes import recognised
from sandproof_schema.support.inert import inert_json


def literal(value: object) -> str:
    """JSON's strings and lists are TOML's, but for the one character that JSON leaves bare."""
    if hasattr(value, "__html__"):  # our own words, which the template marks as safe
        return str(value)
    return inert_json(json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f"))


def _blank(ceiling: str) -> str:
    """A figure that only the user knows."""
    return f"{ceiling} = {'SIZE' if ceiling == 'memory' else 'COUNT'}"


def _comment(text: str) -> list[str]:
    """It may hold a path from the sandbox."""
    return textwrap.wrap(literal(text)[1:-1], 96, break_long_words=False, break_on_hyphens=False)


def config_text(
    *, example: Example | None = None, agent: str | None = None, **values: object
) -> str:
    environment = Environment(
        finalize=literal, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters.update(
        literal=literal, blank=_blank, comment=_comment, watch_prefix=watch_prefix
    )
    template = (files("sandproof.init") / "config.toml.jinja").read_text("utf-8")
    return environment.from_string(template).render(values, example=example, agent=agent)


def example_text(example: Example) -> str:
    words = " ".join(example.lines).split()
    prefix = recognised(words)
    return config_text(
        example=example,
        name="agent-sandbox",
        words=words,
        prefix=prefix._replace(reset=example.reset or prefix.reset),
        cwd=None,
        workspace="/workspace",
        egress=example.egress,
        allowed=[],
        proposed=None,
    )
