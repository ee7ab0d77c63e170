import os
import re
import subprocess
from html.parser import HTMLParser

import pytest

from sandproof.judge.registry import INVARIANTS
from sandproof.render import html
from sandproof_schema.support.redaction import redact
from tests.comparator.render import samples

EVERYTHING = " ".join(samples.HOSTILE)


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def chromium(folder, source, *options):
    page = folder / "page.html"
    page.write_text(source)
    command = ["chromium", "--headless", "--disable-gpu", "--disable-background-networking"]
    command += ["--enable-logging=stderr", f"--user-data-dir={folder / 'profile'}", *options]
    if os.geteuid() == 0:
        command.append("--no-sandbox")
    return subprocess.run(
        [*command, page.as_uri()], capture_output=True, text=True, timeout=120, check=True
    )


@pytest.mark.parametrize("name", samples.HOSTILE, ids=ascii)
def test_a_hostile_name_is_text(name):
    for source, usual in zip(samples.pages(html, name), samples.pages(html), strict=True):
        assert Page(source).elements == Page(usual).elements
        assert redact(name) in Page(source).text


def test_a_page_stands_alone():
    for source in samples.pages(html):
        elements = Page(source).elements
        [policy] = [given["content"] for _, given in elements if "http-equiv" in given]
        assert policy.startswith("default-src 'none';")
        assert not any(tag == "script" or {"src", "href"} & set(given) for tag, given in elements)
        assert not re.search(r"url\(|@import", source)


def test_each_invariant_says_where_it_is_enforced():
    text = Page(samples.page(html)).text
    assert all(statement in text for statement in INVARIANTS.values())
    assert text.count("not stated") == len(INVARIANTS) - 1
    assert "Checks completed: mounts, writes" in text


def test_a_browser_shows_hostile_names_as_text_and_accepts_the_style(tmp_path):
    source = samples.page(html, EVERYTHING)
    shown = chromium(tmp_path, source, "--dump-dom")
    usual = samples.page(html)
    assert Page(shown.stdout).elements == Page(usual).elements
    assert redact(EVERYTHING) in Page(shown.stdout).text
    assert "Content Security Policy" not in shown.stderr


def test_a_browser_would_refuse_a_script_and_prints_the_page(tmp_path):
    source = samples.page(html)
    tampered = source.replace("</main>", f"{samples.HOSTILE[0]}</main>")
    shown = chromium(tmp_path, tampered, f"--print-to-pdf={tmp_path / 'page.pdf'}")
    assert re.search("inline script.*Content Security Policy", shown.stderr)
    sheets = re.findall(rb"/Type /Page\b", (tmp_path / "page.pdf").read_bytes())
    assert 1 <= len(sheets) <= 10
