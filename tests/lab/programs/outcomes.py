"""Tests for the suite's own rules to be tried on. Only collected when named."""

import pytest


def test_passes():
    assert __name__


def test_skips():
    pytest.skip("on purpose")
