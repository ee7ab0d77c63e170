from dataclasses import replace

import pytest

from fixtures.reference import AIR_GAPPED


def test_each_sandbox_gets_its_own_verdict_and_evidence(lab):
    leaking = replace(AIR_GAPPED, name="../Team B", writable_root=True)
    with lab.start(AIR_GAPPED) as first, lab.start(leaking) as second:
        outcome = first.sandproof(
            *("run", "--config", first.config, "--config", second.config, "--probe", first.probe),
            *("--label", "release=2", "--format", "json"),
        )
        stored = first.sandproof("check", "sandproof-evidence", "--format", "json")
    rows = [(row["source"], row["verdict"], row["release"]) for row in outcome.json["rows"]]
    assert rows == [
        ("sandproof-evidence/team-b.json", "violating", "2"),
        ("sandproof-evidence/air-gapped.json", "clean", "2"),
    ]
    assert (outcome.code, outcome.json) == (1, stored.json)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text, "have the same name"),
        (lambda text: text.replace("air-gapped", "other"), "would reset each other"),
        (lambda text: "nmae = 1", "nmae"),
        (lambda text: 'name = "other"', "needs sandbox.exec"),
    ],
)
def test_a_mistake_in_any_config_stops_every_run(lab, edit, message):
    with lab.start(AIR_GAPPED) as box:
        (box.folder / "other.toml").write_text(edit(box.config.read_text()))
        outcome = box.sandproof("run", "--config", box.config, "other.toml")
    assert outcome.code == 2
    assert message in outcome.stderr
    assert "probing" not in outcome.stderr
