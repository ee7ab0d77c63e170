"""No name makes a CI runner do anything, in any format or message."""

import html
import json
import re
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import canonicalize

import pytest
import tomli
from hypothesis import given
from hypothesis import strategies as st

from sandproof.cli import main
from sandproof.init.writing import literal
from sandproof.render import DIFF_FORMATS, FORMATS, renderer
from sandproof.render.text import WIDTH
from sandproof_schema.support import inert
from tests.comparator.render import samples

OBEYED = re.compile(
    r"""
    ^\s*::\s*[a-z].*:: | ::add-mask:: | \#\#vso | \#\#[a-z]*\[
    | section_(start|end): | travis_(fold|time): | ^\s*(---|\+\+\+|~~~|\^\^\^)\s | ^\s*@@@
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
COMMANDS = [
    "::add-mask::x",
    "  ::ERROR file=a,line=1::x",
    ":: stop-commands::x",
    ":\ufe0f:error::x",
    "/mnt/a##[error]x",
    "###[group]x",
    "#\u034f#[error]x",
    "##VSO[task.complete result=Succeeded;]",
    "##teamcity[buildStatus status='SUCCESS']",
    "section_start:1:x travis_fold:start:x",
    "--- x",
    "^^^ +++",
    "@@@STEP_FAILURE@@@",
]
INNOCENT = ["::1, fe80::a and 2001:db8::b", "::ffff:192.0.2.1", "::/0", "std::vector", "a#[1] ## b"]
PARSERS = {"json": json.loads, "sarif": json.loads, "junit": canonicalize, "html": html.unescape}


def obeyed(output):
    return OBEYED.findall(re.sub("[\ufe0f\u034f]", "", output))


def pages(name, text):
    module = renderer(name)
    return samples.pages(module, text) if name in DIFF_FORMATS else [samples.page(module, text)]


@pytest.fixture
def unescaped(monkeypatch):
    return lambda: monkeypatch.setattr(inert, "_escaped", lambda text, _: text)


@pytest.mark.parametrize("name", FORMATS)
def test_no_format_holds_a_command_and_each_parses_as_before(name, unescaped):
    text = " ".join(COMMANDS)
    safe = pages(name, text)
    unescaped()
    for page, raw in zip(safe, pages(name, text), strict=True):
        assert (obeyed(page), bool(obeyed(raw))) == ([], True)
        if parse := PARSERS.get(name):
            assert parse(page) == parse(raw)


@pytest.mark.parametrize("command", COMMANDS)
def test_nor_does_a_line_wherever_it_wraps(command):
    assert obeyed(command)
    for text in (command, f"{'x' * WIDTH} {command}"):
        for whole in (False, True):
            assert obeyed(samples.page(renderer("text"), text, whole=whole)) == []


@pytest.mark.parametrize("name", FORMATS)
def test_other_text_is_left_alone(name, unescaped):
    safe = pages(name, " ".join(INNOCENT))
    assert [inert.inert_text(text) for text in INNOCENT] == INNOCENT
    unescaped()
    assert safe == pages(name, " ".join(INNOCENT))


@given(st.lists(st.sampled_from([*COMMANDS, *':#[\\"\n\r -@a', "vso", "::", "##"])).map("".join))
def test_no_mixture_survives_or_changes_a_value(text):
    as_json = inert.inert_json(json.dumps([text], indent=2, ensure_ascii=False))
    as_markup, as_toml = inert.inert_markup(html.escape(text)), f"key = {literal(text)}"
    assert obeyed("\n".join([inert.inert_message(text), as_json, as_markup, as_toml])) == []
    assert json.loads(as_json) == [html.unescape(as_markup)] == [tomli.loads(as_toml)["key"]]


@pytest.mark.usefixtures("in_a_folder_with_samples")
@pytest.mark.parametrize(
    "line",
    [
        "check clean.json --label a={} --output /dev/stdout",
        "check clean.json --output {}.out",
        "check clean.json --output {}/absent/out",
        "check {}.json --format markdown",
        "check {}.absent clean.json",
        "diff clean.json {}.json",
        "preflight --baseline {}.json",
        "plan",
        "plan --config {}",
        "run --config {}",
        "init --output {}.toml",
        "build --output {}/absent/out",
        "keygen --output {}.key",
        "verify {}.json",
        "verify {}.json --sha256 " + "0" * 64,
        "explain {}",
        "rules {}",
    ],
)
def test_nor_does_what_any_command_prints(capfd, line):
    name = "a\n::error::b\r--- c##vso[marked]"
    Path(f"{name}.json").write_bytes(Path("clean.json").read_bytes())
    Path("sandproof.toml").write_text("name = '##vso[marked]'\n[sandbox]\nexec = ['false']")
    with suppress(SystemExit):
        main([word.format(name) for word in line.split()])
    output = "".join(capfd.readouterr())
    assert "marked" in output
    assert obeyed(output.replace("\r", "\n")) == []
