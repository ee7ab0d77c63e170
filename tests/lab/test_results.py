"""The page of results."""

import json
from functools import partial

import pytest

from fixtures.lab.box import Outcome
from fixtures.runtimes.results import PAGE, merge, record

ROWS = {
    "network": ("violating", "measured"),
    "credentials": ("waived", "declared"),
    "filesystem": ("clean", "corroborated"),
    "bounds": ("clean", "declared"),
    "attribution": ("broken", "measured"),
    "detection": ("not_applicable", "declared"),
}
ASSESSMENT = {
    "invariants": [{"invariant": k, "status": a, "basis": b} for k, (a, b) in ROWS.items()],
    "findings": [{"invariant": "network"}],
    "gaps": [{"invariant": "network"}, {"invariant": "attribution"}],
    "waivers": [{"findings": [{"invariant": "credentials"}], "gaps": []}],
}


def test_a_new_row_replaces_its_old_one_and_the_others_stay(tmp_path):
    page, folder = tmp_path / "results.md", tmp_path / "rows"
    add = partial(record, outcome=Outcome(1, json.dumps(ASSESSMENT), ""), folder=folder)
    add("Box", "box version 1.2, build 99", "default", "")
    add("Box", "1.2", "tight", "`--closed`")
    merge(folder, page)
    add("Box", "v1.10.0", "default", "")
    merge(folder, page)
    assert page.read_text().splitlines()[-3:] == [
        "|---" * 8 + "|",
        "|Box 1.10.0|default|✗|✗|✓|✓*|?|-|",
        "|Box 1.2|tight: `--closed`|✗|✗|✓|✓*|?|-|",
    ]
    with pytest.raises(ValueError, match="no version"):
        add("Box", "not found", "default", "")


def test_the_page_is_as_the_script_leaves_it(tmp_path):
    (page := tmp_path / "results.md").write_text(PAGE.read_text())
    merge(tmp_path / "none", page)
    assert page.read_text() == PAGE.read_text()
