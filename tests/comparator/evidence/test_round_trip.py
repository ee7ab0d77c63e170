"""Whatever is written opens again, and so does what Windows saved."""

import json
from pathlib import Path

import pytest

import sandproof
from sandproof.cli import main
from sandproof.evidence import parsing

pytestmark = pytest.mark.usefixtures("in_a_folder_with_samples")

ENCODINGS = ["utf-8-sig", *(f"utf-{bits}{end}" for bits in (16, 32) for end in ("", "-le", "-be"))]
SIGNED_OR_NOT = pytest.mark.parametrize("sign", [None, "new.key"])


@pytest.fixture(autouse=True)
def key(in_a_folder_with_samples):
    main(["keygen", "--output", "new.key"])


@pytest.fixture
def with_findings(edited):
    def report(count, filling):
        def add(fields):
            paths = (f"/opt/{number}/{filling}" for number in range(count))
            fields["observations"]["writable"]["paths"] += paths

        return edited("report.json", add)

    return report


def opens_again(file, sign):
    result = sandproof.check(file, previous=file)
    result.save("evidence.json", sign=sign)
    assert sandproof.check("evidence.json", key=sign and f"{sign}.pub").evidence == result.evidence
    return result


@SIGNED_OR_NOT
@pytest.mark.parametrize("filling", ["a/" * 400, ",[{" * 300, "\x7f" * 200, "é" * 900])
def test_a_report_with_odd_names_gives_evidence_that_opens(with_findings, filling, sign):
    assert len(opens_again(with_findings(50, filling), sign).findings) >= 50


@pytest.mark.slow
@SIGNED_OR_NOT
def test_19000_findings_with_long_paths(with_findings, sign):
    assert len(opens_again(with_findings(19_000, "a/" * 100), sign).findings) >= 19_000


@SIGNED_OR_NOT
@pytest.mark.parametrize(
    ("limit", "reason"),
    [("MAX_BYTES", "larger than"), ("MAX_VALUES", "values"), ("MAX_KEYS", "keys")],
)
def test_what_would_not_open_replaces_nothing(monkeypatch, limit, reason, sign):
    result = sandproof.check("violating.json")
    Path("old.json").write_text("old")
    monkeypatch.setattr(parsing, limit, 5)
    with pytest.raises(sandproof.SandproofError, match=f"{reason}.*would not open again"):
        result.save("old.json", sign=sign)
    assert Path("old.json").read_text() == "old"


def test_nor_does_a_list_that_is_too_long():
    result = sandproof.check("clean.json")
    result.evidence.facts.answering[:] = ["192.0.2.1"] * 65
    with pytest.raises(sandproof.SandproofError, match=r"facts\.answering"):
        result.save("new.json")


@pytest.mark.parametrize("sign", [[], ["--sign", "new.key"]])
def test_evidence_that_shared_stdout_with_the_verdict_opens(capfd, sign):
    assert main(["check", "clean.json", "--output", "/dev/stdout", *sign]) == 0
    Path("both.txt").write_text(capfd.readouterr().out)
    assert sandproof.check("both.txt")


@pytest.mark.parametrize(
    ("banner", "encoding"), [("", "utf-16"), *(("Welcome, Zoë\r\n", one) for one in ENCODINGS)]
)
def test_every_document_is_read_in_every_encoding(banner, encoding):
    sandproof.check("clean.json").save("sealed.json", sign="new.key")
    Path("own-plan.json").write_text(
        json.dumps(json.loads(Path("report.json").read_text())["plan"])
    )
    expected = sandproof.check("report.json", plan="own-plan.json").assessment
    for file in map(Path, ("report.json", "own-plan.json", "sealed.json", "new.key.pub")):
        file.write_bytes((banner + file.read_text()).encode(encoding))
    assert sandproof.check("report.json", plan="own-plan.json").assessment == expected
    assert sandproof.check("sealed.json")
    # A banner could be a forged document, which another tool would read first.
    assert bool(sandproof.check("sealed.json", key="new.key.pub")) == (not banner)


@pytest.mark.parametrize("banner", [b"Welcome\n", "ようこそ\n".encode("utf-16-le")])
def test_utf_16_that_its_start_does_not_show_is_named(banner):
    Path("mixed.json").write_bytes(banner + Path("report.json").read_text().encode("utf-16-le"))
    assert "UTF-16" in sandproof.check("mixed.json").gaps[0].reason


@pytest.mark.parametrize("encoding", ENCODINGS[1:])
def test_a_config_is_refused_by_the_name_of_its_encoding(cli, encoding):
    Path("sandproof.toml").write_bytes("name = 'agent'".encode(encoding))
    outcome = cli("plan")
    assert (outcome.code, encoding.upper() in outcome.stderr) == (2, True)
