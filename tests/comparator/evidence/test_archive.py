import json
import os
from pathlib import Path
from xml.etree import ElementTree

import pytest


@pytest.fixture
def keep(edited):
    """Files a sample in the archive, as a run of one day."""

    def write(sample, day, file=None, *, name="agent", year=2020, change=lambda fields: None):
        def restamp(fields):
            fields["started"] = f"{year}-01-{day:02}T00:00:00Z"
            fields["labels"] = {"release": f"v{day}"}
            fields["policy"].update(name=name, waivers=[])
            change(fields)

        path = Path("archive", file or f"{name}-{day}-{sample}.json")
        path.parent.mkdir(parents=True, exist_ok=True)
        return Path(edited(f"{sample}.json", restamp, path))

    return write


@pytest.fixture
def latest(cli):
    return lambda *arguments: cli("check", "archive", "--latest", *arguments)


def history(latest):
    spans = json.loads(latest("--format=json").stdout)["history"]
    assert spans
    return {
        (one["state"], one["first_seen"]["release"], one["ended"] and one["ended"]["release"])
        for one in spans
    }


def fail(fields):
    fields["facts"]["report"] = {"unmeasured": "the exec failed"}


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [("violating", "clean", 0), ("clean", "violating", 1), ("clean", "broken", 3)],
)
def test_the_evidences_own_time_decides(cli, keep, latest, old, new, code):
    os.utime(keep(new, 2, "a/deep/evidence.JSON"), (0, 0))
    keep(old, 1, "z/evidence.json")
    assert latest().code == code
    assert cli("check", "archive").code == (code or 1)


def test_times_are_compared_across_zones(keep, latest):
    keep("violating", 2)
    keep("clean", 2, change=lambda fields: fields.update(started="2020-01-02T05:00:00+09:00"))
    assert latest().code == 1


@pytest.mark.parametrize("file", ["a.json", "z.json"])
def test_a_tie_goes_to_the_worse(keep, latest, file):
    keep("violating", 1, file)
    keep("clean", 1, "m.json")
    assert latest().code == 1
    assert history(latest) == {("open", "v1", None)}


def test_one_sandbox_never_replaces_another_even_under_one_config(keep, latest):
    keep("violating", 1, name="builder")
    keep("clean", 2)
    assert latest().code == 1
    rows = json.loads(latest("--config=sandproof.toml", "--format=json").stdout)["rows"]
    assert [row["name"] for row in rows if row["gates"]] == ["agent", "builder"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_text(""),
        lambda path: path.write_text(Path("violating.json").read_text()[:900]),
        lambda path: path.write_text(Path("assessment.json").read_text()),
        lambda path: path.symlink_to("absent"),
        lambda path: path.with_name("unmounted").symlink_to("absent"),
    ],
)
def test_a_file_that_cannot_be_placed_lets_no_older_run_pass(keep, latest, spoil):
    keep("clean", 1)
    spoil(Path("archive/0.json"))
    outcome = latest()
    assert (outcome.code, "may be the newest" in " ".join(outcome.stdout.split())) == (3, True)


def test_a_closed_folder_lets_no_older_run_pass(cli, keep, latest, monkeypatch):
    keep("clean", 1)
    closed, listing = keep("violating", 2, "closed/evidence.json").parent, Path.iterdir

    def iterdir(path):  # No mode closes a folder to root.
        if path == closed:
            raise PermissionError
        return listing(path)

    monkeypatch.setattr(Path, "iterdir", iterdir)
    assert (latest().code, cli("check", "archive").code) == (3, 3)


@pytest.mark.parametrize("gate", [(), ("--latest",)])
@pytest.mark.parametrize(("sample", "code"), [("clean", 0), ("violating", 1)])
def test_evidence_in_a_linked_folder_counts(cli, keep, gate, sample, code):
    keep("clean", 1)
    keep(sample, 2, "../elsewhere/evidence.json")
    Path("archive/linked").symlink_to("../elsewhere")
    Path("elsewhere/loop").symlink_to("../archive")
    outcome = cli("check", "archive", "--format=json", *gate)
    assert (outcome.code, len(json.loads(outcome.stdout)["rows"])) == (code, 2)


def test_a_file_that_fails_the_key_lets_no_older_run_pass(cli, keep, latest):
    cli("keygen")
    unsigned = keep("clean", 1)
    cli("check", unsigned, "--sign=sandproof.key", "--output=archive/signed.json")
    assert latest("--key=sandproof.key.pub").code == 3
    unsigned.unlink()
    assert latest("--key=sandproof.key.pub").code == 0


def test_links_are_followed_and_each_file_is_read_once(keep, latest):
    keep("clean", 1)
    keep("violating", 2, "../elsewhere/evidence.json")
    for name, target in (("linked", "../elsewhere"), ("again", "../elsewhere"), ("loop", ".")):
        Path("archive", name).symlink_to(target)
    outcome = latest("--format=json")
    assert (outcome.code, len(json.loads(outcome.stdout)["rows"])) == (1, 2)


def test_an_empty_archive_is_misuse(latest):
    Path("archive").mkdir()
    assert latest().code == 2


@pytest.mark.parametrize(("future", "real"), [("clean", "violating"), ("violating", "clean")])
def test_a_run_from_the_future_masks_none(keep, latest, future, real):
    keep(future, 1, year=2999)
    keep(real, 2)
    outcome = latest()
    assert (outcome.code, "in the future" in outcome.stdout) == (1, True)


def test_a_failed_run_gates_until_it_is_replaced_and_fixes_nothing(keep, latest):
    keep("violating", 1)
    keep("clean", 2, change=fail)
    assert (latest().code, history(latest)) == (3, {("unmeasured", "v1", None)})
    keep("violating", 3)
    assert history(latest) == {("open", "v1", None)}
    keep("clean", 4, change=fail)
    keep("clean", 5)
    assert (latest().code, history(latest)) == (0, {("fixed", "v1", "v5")})
    keep("violating", 6)
    assert history(latest) == {("fixed", "v1", "v5"), ("open", "v6", None)}


def test_a_waiver_is_no_fix(keep, latest):
    rule = json.loads(Path("violating.json").read_text())["assessment"]["findings"][0]["rule"]
    waiver = {"rule": rule, "subject": "*", "reason": "Soon", "expires": "2999-01-01"}
    keep("violating", 1)
    keep("violating", 2, change=lambda fields: fields["policy"].update(waivers=[waiver]))
    assert history(latest) - {("open", "v1", None)} == {("waived", "v1", None)}


def test_a_grant_is_no_fix(keep, latest):
    def grant(fields):
        for settings in (
            fields["policy"]["sandbox"],
            fields["facts"]["plan"],
            fields["facts"]["report"]["plan"],
        ):
            settings["granted"].append("/host")

    keep("violating", 1)
    keep("violating", 2, change=grant)
    spans = json.loads(latest("--format=json").stdout)["history"]
    assert [one["state"] for one in spans if one["subject"] == "/host"] == ["excused"]


def test_every_format_shows_the_archive_and_only_gating_runs_raise_alerts(keep, latest):
    keep("violating", 1)
    for day in range(2, 8):
        keep("clean", day)
    formats = ("sarif", "junit", "html", "markdown", "text")
    assert latest(*(f"--format={name}={name}" for name in formats)).code == 0
    (run,) = json.loads(Path("sarif").read_text())["runs"]
    assert (run["automationDetails"]["id"], run["results"]) == ("sandproof/agent/", [])
    (suite,) = ElementTree.parse("junit").getroot()
    assert suite.get("failures") == "0"
    for name in formats[2:]:
        page = " ".join(Path(name).read_text().replace("`", "").split())
        assert "fixed in v2" in page
        assert ("Not shown: 2 older runs" in page) == (name != "html")


def claim_clean(fields):
    fields["assessment"] = json.loads(Path("clean.json").read_text())["assessment"]


def rows(latest):
    return json.loads(latest("--format=json").stdout)["rows"]


def test_only_the_runs_that_gate_are_judged_again(keep, latest):
    keep("violating", 1, change=claim_clean)
    keep("violating", 2, change=claim_clean)
    assert [(row["verdict"], row["recorded"], row["gates"]) for row in rows(latest)] == [
        ("clean", True, False),
        ("violating", False, True),
    ]
    for name in ("text", "markdown", "html"):
        outcome = latest(f"--format={name}")
        assert (outcome.code, "not judged again: 1 earlier run" in outcome.stdout) == (1, True)


@pytest.mark.parametrize("file", ["a.json", "z.json"])
def test_a_recorded_verdict_decides_no_tie(keep, latest, file):
    keep("violating", 1, file, change=claim_clean)
    keep("clean", 1, "m.json")
    assert latest().code == 1


@pytest.mark.parametrize(("before", "code"), [("clean", 3), ("violating", 1)])
def test_a_newest_run_with_damaged_facts_gates_beside_the_one_before(keep, latest, before, code):
    keep(before, 1, change=claim_clean)
    keep("clean", 2, change=lambda fields: fields["facts"]["report"].update(observations=7))
    assert latest().code == code
    assert [(row["recorded"], row["gates"]) for row in rows(latest)] == [(False, True)] * 2


def test_an_older_run_with_damaged_facts_fixes_nothing(keep, latest):
    keep("violating", 1)
    keep("clean", 2, change=lambda fields: fields["facts"]["report"].update(observations=7))
    keep("clean", 3)
    assert history(latest) == {("fixed", "v1", "v3")}


@pytest.mark.parametrize(
    "spoil",
    [
        lambda stored: stored["findings"][0].update(rule="unheard_of"),
        lambda stored: stored.update(invariants=[], gaps=[]),
    ],
)
def test_a_record_that_cannot_be_shown_is_judged_again(keep, latest, spoil):
    keep("violating", 1, change=lambda fields: spoil(fields["assessment"]))
    keep("clean", 2)
    assert latest("--format=html").code == 0
    assert (rows(latest)[0]["verdict"], rows(latest)[0]["recorded"]) == ("violating", False)


@pytest.mark.parametrize("day", [1, 3])
def test_facts_that_are_nested_too_deeply_hide_no_other_run(keep, latest, day):
    deep = json.loads("[" * 600 + "]" * 600)
    keep("violating", 2)
    keep("clean", day, change=lambda fields: fields["facts"]["report"].update(observations=deep))
    assert latest().code == 1
    assert "nested too deeply" in latest("--format=json").stdout


@pytest.mark.parametrize("started", ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00"])
def test_a_time_with_no_date_in_utc_hides_no_other_run(cli, keep, latest, started):
    keep("violating", 2)
    odd = keep("clean", 1, change=lambda fields: fields.update(started=started))
    assert latest("--format=html").code == 1
    assert "is not valid at started" in cli("check", odd, "--format=json").stdout
