"""A parcel is started by the sandbox's own Python."""

import pytest

import sandproof
from sandproof.packaging import launcher

UPLOAD = {"exec": ["false"], "upload": ["false", "{local}", "{remote}"]}


@pytest.mark.parametrize(
    ("settings", "factory"), [(UPLOAD, None), ({}, pytest.fail)], ids=["upload", "session"]
)
def test_a_probe_that_carries_its_interpreter_is_misuse(probe_file, monkeypatch, settings, factory):
    monkeypatch.setattr(launcher, "has_launcher", lambda _: True)
    with pytest.raises(sandproof.UsageError, match="needs a prefix with stdin"):
        sandproof.run({"sandbox": settings}, sandbox=factory, probe=probe_file)
