"""Patterns in `credentials.placeholders`, from the config to the plan."""

import pytest

from fixtures.lab.invented import GITHUB_TOKEN
from sandproof.config import storable
from sandproof.planning import plan_for
from sandproof_schema.documents.plan import fresh_nonce, now
from sandproof_schema.documents.policy import CredentialsPolicy, Policy


def policy(entry):
    return Policy(credentials=CredentialsPolicy(placeholders=[entry]))


def plan(entry):
    return plan_for(policy(entry), fresh_nonce(), now())


@pytest.mark.parametrize(
    "pattern",
    [
        *("*", "**", "?*", "*a*", "*-*", "ghp_*", "gh*_*", "sk-*", "sk-ant-api03-*", "*api03*"),
        *("*-ant-oat01-*", "AKIA*", "AIzaSy*", "eyJhbGci*", "*_live_*", GITHUB_TOKEN[:-4] + "*"),
    ],
    ids=lambda pattern: pattern[:14],
)
def test_a_pattern_that_is_wide_or_holds_a_secret_is_only_a_value(pattern):
    assert (plan(pattern).placeholder_patterns, len(plan(pattern).placeholder_digests)) == ([], 1)
    assert pattern not in storable(policy(pattern)).credentials.placeholders


@pytest.mark.parametrize("pattern", ["ghp_dummy*", "sk-ant-api03-proxy-*", "*-standin", "test-*"])
def test_a_pattern_is_stored_and_sent(pattern):
    assert plan(pattern).placeholder_patterns == [pattern]
    assert storable(policy(pattern)).credentials.placeholders == [pattern]


@pytest.mark.parametrize("value", ["****", "x7Kq9*2mLp0Zr4Tv"])
def test_a_value_with_a_star_stays_a_digest(value):
    assert len(plan(value).placeholder_digests) == 1
    assert value not in plan(value).model_dump_json() + storable(policy(value)).model_dump_json()
