"""Every link, anchor and repository path in the manual leads somewhere, and its configs load."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from sandproof.config import load_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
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


def test_each_network_config_loads_and_every_design_has_one(tmp_path):
    designs = set()
    for token in tokens(ROOT / "docs" / "network.md"):
        if token.info == "toml":
            (tmp_path / "sandproof.toml").write_text(token.content)
            designs.add(load_config(tmp_path / "sandproof.toml").policy.network.egress)
    assert designs == {"proxy", "filter", "none"}
