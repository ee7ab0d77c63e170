"""The default text: one screen, whole words, one next step, and no part that is not there."""

import json
import random
import re
import shlex
import subprocess
from pathlib import Path

import pytest

import sandproof
from fixtures.lab.screen import assert_one_screen, proxies_named
from sandproof import api
from sandproof.judge import INVARIANTS, RULES
from sandproof.render import lines, text
from sandproof_schema.documents.assessment import Cause, Gap, Note
from sandproof_schema.documents.drift import Drift
from sandproof_schema.documents.provenance import Provenance
from tests.comparator.render import samples

SAMPLES = Path(__file__).parents[1] / "judge/samples"
CHECKS = ("report", "plan", "broker_control", "allowlist", "alerts", "egress", "markers", "walk")
HUMAN = ("--format=text", "--verbose", "--format=markdown", "--format=html")


def flat(page):
    return " ".join(page.split())


class Maker:
    """Every made-up word runs from a « to a », so that half of one shows."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def several(self, make):
        return [make() for _ in range(self.random.choice((0, 0, 1, 1, 2, 5, 40)))]

    def word(self):
        length = self.random.choices((3, 12, 60, 150, 1200), (80, 30, 3, 1, 0.2))[0]
        return f"«{''.join(self.random.choices('ab/-_.=', k=length))}»"

    def text(self):
        count = self.random.choices((1, 5, 15, 200), (10, 10, 5, 1))[0]
        return " ".join(self.word() for _ in range(count))

    def finding(self):
        one = samples.finding(self.text(), self.random.choice([*RULES]), self.text())
        return one.model_copy(update={"cause": self.random.choice(self.causes)})

    def cause(self):
        leads = self.random.random() < 0.1
        return Cause(id=self.word(), title=self.text(), change=self.text(), comes_first=leads)

    def gap(self):
        texts = {name: self.text() for name in ("subject", "reason", "step")}
        return Gap(invariant=self.invariant(), check=self.random.choice(CHECKS), **texts)

    def note(self):
        kind = self.random.choice(("trusted", "untried", "context"))
        return Note(invariant=self.invariant(), kind=kind, text=self.text())

    def waiver(self):
        return samples.waiver("applied", self.text(), self.text(), [self.finding()])

    def invariant(self):
        return self.random.choice([*INVARIANTS])

    def assessment(self):
        self.causes = [self.cause(), *self.several(self.cause)]
        findings, gaps = self.several(self.finding), self.several(self.gap)
        return samples.assessment(
            name=self.text(),
            verdict="violating" if findings else "broken" if gaps else "clean",
            findings=findings,
            gaps=gaps,
            notes=self.several(self.note),
            waivers=self.several(self.waiver),
            wide_grants=self.several(self.word),
        )


@pytest.mark.parametrize("seed", range(0, 300, 50))
def test_any_result_fits_a_screen_in_whole_words(seed):
    for maker in map(Maker, range(seed, seed + 50)):
        result, width = maker.assessment(), maker.random.choice((80, 80, 97, 120))
        told = Provenance(notices=maker.several(maker.text))
        status = {"violating": "drifted", "broken": "broken", "clean": "unchanged"}[result.verdict]
        shared = {key: getattr(result, key) for key in ("name", "findings", "gaps", "waivers")}
        drift = Drift(status=status, not_checked=[], baseline=told, **shared)
        for page in (text.assessment(result, told, width=width), text.drift(drift, width=width)):
            assert_one_screen(page, width)
            assert not re.search("[«»]", re.sub(r"«[^«»\s]+»", "", page)), page
            assert "--verbose" in page
            assert (bool(re.search(r": [A-Z]+ \([^)]*\d waived", flat(page)))) == bool(
                result.waivers
            )


def test_what_is_left_out_is_counted():
    causes = [Cause(id=f"c{n}", title=f"Cause {n}", change="Mend it.") for n in range(30)]
    findings = [
        samples.finding(f"/data/{n}").model_copy(update={"cause": causes[n % 30]})
        for n in range(900)
    ]
    gaps = [
        samples.gap("", f"reason {n}").model_copy(update={"step": f"Do {n}."}) for n in range(30)
    ]
    result = samples.assessment(findings=findings, gaps=gaps)
    page, whole = (flat(text.assessment(result, Provenance(), verbose=v)) for v in (False, True))
    for shown, rest in (("Cause ", r"(\d+) more causes"), ("reason ", r"adds (\d+) gaps")):
        assert page.count(shown) > 0
        assert page.count(shown) + int(re.search(rest, page)[1]) == 30
    first = re.search(r"1\. Cause 0 (.*?) and (\d+) more", page)
    assert first[1].count("/data/") + int(first[2]) == 30
    assert len(set(re.findall(r"/data/\d+", whole))) == 900
    assert whole.count("Cause ") == 30


def test_gaps_that_one_step_closes_are_one_line():
    gaps = [samples.gap(f"192.0.2.{n}", f"silence on tcp/{n // 2}") for n in range(9)]
    result = samples.assessment(verdict="broken", findings=[], gaps=gaps)
    page = flat(text.assessment(result, Provenance()))
    assert "because silence on tcp/0 (192.0.2.0, 192.0.2.1); 7 more gaps with the same fix." in page
    assert page.count("silence") == 1


def test_a_long_command_is_continued_as_a_shell_would_have_it():
    words = ["printf", "%s,", *(w for n in range(9) for w in (f"--flag{n}", f"a b/{'c' * n * 5}"))]
    told = lines.wrapped(f"Run `{shlex.join(words)}` now.", 0, 6, 80)
    assert len(told) > 3 and max(map(len, told)) <= 80
    command = "\n".join(told).split("`")[1]
    printed = subprocess.run(["sh", "-c", command], capture_output=True, text=True, check=True)
    assert printed.stdout.split(",")[:-1] == words[2:]


def test_a_short_command_stays_on_one_line():
    for lead in range(80):
        told = lines.wrapped(f"{'x' * lead} `--tmpfs /tmp --read-only`.", 0, 6, 80)
        assert any("`--tmpfs /tmp --read-only`." in line for line in told)


@pytest.mark.parametrize("option", HUMAN)
@pytest.mark.parametrize(
    ("command", "why", "step"),
    [
        ("check broken.json", "there was only silence", "sandproof witness"),
        ("check cut.json", "cut.json is cut short", "Copy the whole file again"),
        ("check absent.json", "absent.json cannot be read", "Check the file"),
        ("run OPTION -- false", "the exec command exited with 1", "PREFIX python3 -V"),
    ],
)
def test_broken_says_that_it_is_inconclusive_and_why(cli, probe_file, option, command, why, step):
    Path("cut.json").write_text(Path("clean.json").read_text()[:999])
    words = command.replace("OPTION", f"--probe={probe_file} {option}").split()
    outcome = cli(*words, *[option] * (words[0] == "check"))
    page = flat(outcome.stdout).replace("`", "")
    assert outcome.code == 3
    assert re.search(f"The check was inconclusive, because .{{0,40}}{why}", page)
    assert re.search(f"Next[:.].{{0,40}}{step}", page)


@pytest.mark.parametrize("option", HUMAN)
def test_so_does_a_table_of_many(cli, option):
    assert "inconclusive" in cli("check", "clean.json", "broken.json", option).stdout
    assert "inconclusive" not in cli("check", "clean.json", "violating.json", option).stdout


@pytest.mark.parametrize("option", HUMAN[:2])
def test_so_does_a_preflight(cli, probe_file, option):
    Path("sandproof.toml").write_text("[sandbox]\nexec = ['false']")
    outcome = cli("preflight", "--baseline=absent.json", f"--probe={probe_file}", option)
    assert "The check was inconclusive, because the baseline is refused" in flat(outcome.stdout)


def test_so_does_a_crash(cli, monkeypatch):
    monkeypatch.setattr(api, "check_source", lambda *_: 1 / 0)
    outcome = cli("check", "clean.json")
    assert outcome.code == 3
    assert "the check was inconclusive: internal error (ZeroDivisionError)" in outcome.stderr


def test_a_failed_control_comes_before_what_depends_on_it():
    gaps = [
        Gap(invariant=invariant, check=check, subject="", reason=f"of {check}", step=f"{check}.")
        for invariant, check in (
            *(("network", "allowlist"), ("network", "broker_control"), ("bounds", "disk")),
            *(("attribution", "request_log"), ("detection", "alerts")),
        )
    ]

    def page(gaps):
        result = samples.assessment(verdict="broken", findings=[], gaps=gaps, has_proxy=True)
        return flat(text.assessment(result, Provenance()))

    assert page(gaps).endswith("Next: broker_control.")
    assert "3 gaps under network, attribution and detection" in page(gaps)
    assert re.findall(r"of (\w+)\.", page(gaps))[:2] == ["broker_control", "disk"]
    assert "of alerts" not in page(gaps) and "of alerts" in page(gaps[2:])
    assert page([*gaps, gaps[0].model_copy(update={"check": "report"})]).endswith("allowlist.")


@pytest.mark.parametrize("has_proxy", [False, True])
def test_a_proxy_is_named_only_where_there_is_one(has_proxy):
    cause = Cause(id="open", title="It is open", change="Close it. Or mend the egress proxy.")
    finding = samples.finding("a.example", "broker_allows_unlisted")
    result = samples.assessment(
        findings=[finding.model_copy(update={"cause": cause})],
        gaps=[],
        waivers=[],
        notes=[Note(invariant="network", kind="context", text="a proxy would log it")],
        has_proxy=has_proxy,
    )
    page = text.assessment(result, Provenance())
    assert len(proxies_named(page)) == (3 if has_proxy else 0), page
    assert "a.example" in page
    assert "broker_allows_unlisted" in text.assessment(result, Provenance(), verbose=True)


def test_a_path_that_is_called_proxy_stays_in_the_advice():
    cause = Cause(id="root", title="It is writable", change="Save it. Add `--tmpfs /srv/proxy`.")
    result = samples.assessment(findings=[samples.finding("/").model_copy(update={"cause": cause})])
    assert text.assessment(result, Provenance()).endswith(f"Next: {cause.change}\n")


def test_a_clean_result_shows_each_basis_and_how_to_go_on(cli):
    Path("my evidence.json").write_bytes((SAMPLES / "reference.json").read_bytes())
    page = cli("check", "my evidence.json").stdout
    assert_one_screen(page)
    for row in json.loads(cli("check", "my evidence.json", "--format=json").stdout)["invariants"]:
        assert re.search(rf"(?m)^  {row['invariant']} +{row['status']} +{row['basis']}", page)
    assert "`sandproof preflight --baseline 'my evidence.json'`" in page
    # An older release's evidence is no baseline.
    assert "`sandproof diff clean.json NEW`" in cli("check", "clean.json").stdout
    assert "--output FILE" in str(sandproof.check("clean.json"))
