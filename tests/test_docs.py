"""The manual's links lead somewhere, its configs load, and it names all that users rely on."""

import re
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path
from typing import get_args

import pytest
from markdown_it import MarkdownIt
from pydantic import BaseModel

from sandproof.cli.dispatch import COMMANDS
from sandproof.config import load_config
from sandproof_broker.egress.policy import PolicyFile as EgressPolicy
from sandproof_broker.secrets.policy import PolicyFile as SecretsPolicy
from sandproof_schema.documents.policy import Policy
from sandproof_schema.support.settings import load_settings

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]
PAGES += sorted(DOCS.glob("*.md"))
FOLDERS = r"\.ci|bench|broker|comparator|docs|examples|fixtures|fuzz|probe|schema|scripts|tests"
REPOSITORY_PATH = re.compile(rf"(?<![\w/.-])(?:{FOLDERS})/[\w./-]*\w")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page):
    for token in MarkdownIt().enable("table").parse(page.read_text()):
        yield token
        yield from token.children or ()


def anchors(page):
    found = list(tokens(page))
    titles = [found[at + 1].content for at, one in enumerate(found) if one.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in tokens(page))
    return [target for target in targets if target and "://" not in target]


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def code_words(page):
    return {
        word
        for token in tokens(page)
        if token.type in ("code_inline", "fence")
        for word in re.findall(r"\w+", token.content)
    }


def keys(kind):
    """Those of a model, and of every table within it."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        fields = kind.model_fields
        return set(fields).union(*(keys(field.annotation) for field in fields.values()))
    return set().union(*map(keys, get_args(kind)))


@each_page
def test_links_and_anchors_exist(page):
    assert [link for link in links(page) if not leads_somewhere(page, link)] == []


@each_page
def test_repository_paths_exist(page):
    named = REPOSITORY_PATH.findall(page.read_text())
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    readme, *manual = PAGES
    assert set(manual) <= {ROOT / link for link in links(readme)}


def test_the_pages_that_the_source_names_exist():
    sources = [
        path
        for name in ("comparator", "probe", "broker", "schema")
        for path in (ROOT / name).rglob("*.py")
    ]
    named = {
        one for path in sources for one in re.findall(r"docs/[\w-]+\.md[#\w-]*", path.read_text())
    }
    assert named
    assert [link for link in named if not leads_somewhere(ROOT / "README.md", link)] == []


def test_every_config_loads_and_every_network_design_has_one(tmp_path):
    designs, file = set(), tmp_path / "settings.toml"
    for token in (token for page in PAGES for token in tokens(page) if token.info == "toml"):
        file.write_text(token.content)
        if "[[capabilities]]" in token.content:
            load_settings(file, SecretsPolicy)
        elif "[[principals]]" in token.content:
            load_settings(file, EgressPolicy)
        else:
            designs.add(load_config(file).policy.network.egress)
    assert designs == {"proxy", "filter", "none"}


@pytest.mark.parametrize(
    ("model", "pages"),
    [
        (Policy, ("config.md", "logs.md")),
        (EgressPolicy, ("brokers.md",)),
        (SecretsPolicy, ("brokers.md",)),
    ],
)
def test_every_key_is_named(model, pages):
    assert keys(model).difference(*(code_words(DOCS / page) for page in pages)) == set()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_and_option_is_named(command):
    import_module(COMMANDS[command][0]).add_arguments(parser := ArgumentParser(add_help=False))
    names = [command, *re.findall(r"--[\w-]+", parser.format_usage())]
    page = (DOCS / "commands.md").read_text()
    assert [name for name in names if f"`{name}`" not in page] == []
