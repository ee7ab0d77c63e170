"""tests/runtimes/test_agent_fixes.py holds this reading against the real proxies."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandproof.collect.allowlist.named import parse, read_named
from sandproof.collect.allowlist.reading import Caller, Files, Unreadable
from sandproof.config import config_from
from sandproof_schema.support.hosts import lies_within

NAMES = ["a.example", "x.a.example", "y.x.a.example", "xa.example", "b.example", "192.0.2.1"]
PORTS = [1, 22, 443, 65535]
ENTRIES = st.lists(
    st.tuples(
        st.sampled_from([*NAMES, "A.Example", "*", "*.a.example", "*.x.a.example", "*.2.1"]),
        st.sampled_from(["", "", ":1", ":443", ":65535"]),
    ).map("".join),
    max_size=5,
)


def allows(allowlist, host, port):
    return any(
        lies_within(host, {one.host})
        and not lies_within(host, one.excluded)
        and any(low <= port <= high for low, high in one.ports)
        for one in allowlist.entries
    )


def matches(entry, host, port):
    pattern, _, wanted = entry.lower().partition(":")
    below = pattern.startswith("*.") and host.endswith(pattern[1:]) and not host[0].isdigit()
    return (below or pattern in (host, "*")) and wanted in ("", str(port))


def srt(allowed, denied=(), **more):
    return {"network": {"allowedDomains": allowed, "deniedDomains": denied, **more}}


def read(content):
    return parse(json.dumps(content), "f", Files(None)).allowlist(Caller())


@settings(max_examples=200, derandomize=True, deadline=None)
@given(ENTRIES, ENTRIES, st.booleans())
def test_it_never_leaves_out_what_the_proxy_passes(allowed, denied, is_claudes):
    allowlist = read({"sandbox": srt(allowed, denied)} if is_claudes else srt(allowed, denied))
    assert allowlist.proxy == ("claude" if is_claudes else "sandbox-runtime")
    is_exact = not any(":" in one for one in denied) and "*.2.1" not in str(allowed + denied)
    for host in NAMES:
        for port in PORTS:
            listed, refused = (
                any(matches(one, host, port) for one in side) for side in (allowed, denied)
            )
            found, passes = allows(allowlist, host, port), listed and not refused
            assert found == passes if is_exact else found >= passes


@pytest.mark.parametrize(
    ("content", "hosts"),
    [
        (srt(["[2001:DB8:0::1]:443"]), ["2001:db8::1"]),
        (srt(["a.example"], ["a.example."]), ["a.example"]),  # the proxy matches no such name
        (srt([], allowRead=["a.example/x"], allowWrite=[{"path": "b.example"}]), NAMES[::4]),
        ({"permissions": {"allow": ["WebFetch(domain:*)", "Bash(ls)", "WebFetch"]}}, ["*"]),
        ({"sandbox": {"enabled": True}, "hooks": {"command": "echo services: acl"}}, []),
    ],
)
def test_the_hosts(content, hosts):
    assert [one.host for one in read(content).entries] == hosts


@pytest.mark.parametrize(
    "content",
    [
        srt("a.example"),
        srt([7]),
        srt(["https://user:secret@a.example"]),
        srt(["a.example:65536"]),
        srt([], httpProxyPort=3128),
        {"sandbox": True},
    ],
)
def test_what_is_not_understood_is_refused_and_not_quoted(content):
    with pytest.raises(Unreadable) as refusal:
        read(content)
    assert "secret" not in str(refusal.value)


def hosts_behind(sandbox, **network):
    policy = read_named(config_from({"sandbox": sandbox, "network": network}, "the test"))
    return policy and [one.host for one in policy.allowlist(Caller()).entries]


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".srt-settings.json").write_text(json.dumps(srt(["a.example"])))
    (tmp_path / "project/.claude").mkdir(parents=True)
    text = json.dumps(srt(["b.example"]), indent=2).replace("\n", "\r\n")
    (tmp_path / "project/own.json").write_text(text, "utf-8-sig")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path


@pytest.mark.parametrize(
    ("prefix", "hosts"),
    [
        ("srt", ["a.example"]),
        ("timeout 60 unshare --ipc npx -y @anthropic-ai/sandbox-runtime --", ["a.example"]),
        ("srt --settings own.json --", ["b.example"]),
        ("srt -d --settings=own.json", ["b.example"]),
        ("srt --control-fd 3", None),
        ("ssh box srt", None),
        ("env HOME=/other srt", None),
    ],
)
def test_srts_own_file_is_read_only_where_it_runs_in_place(home, prefix, hosts):
    assert hosts_behind({"exec": prefix.split()}) == hosts
    assert hosts_behind({"exec": prefix.split()}, policy="own.json") == ["b.example"]
    assert hosts_behind({"exec": prefix.split()}, broker="http://192.0.2.1:3128") is None


def test_claudes_files_are_joined(home):
    (home / ".claude").mkdir()
    own = {"sandbox": srt(["a.example", "b.example"])}
    (home / ".claude/settings.json").write_text(json.dumps(own))
    rules = {"allow": ["WebFetch(domain:c.example)"], "deny": ["WebFetch(domain:a.example)"]}
    (home / "project/.claude/settings.local.json").write_text(json.dumps({"permissions": rules}))
    assert hosts_behind({"agent": "claude"}) == ["b.example", "c.example"]
