"""Each proxy's policy, as people write it."""

import pytest

from sandproof.collect.allowlist.named import read_named
from sandproof.collect.allowlist.reading import Caller
from sandproof.collect.own_files import own_files
from sandproof.config import config_from, storable

SANDBOX = Caller(frozenset({"agent"}), frozenset({"192.0.2.2"}))
ACLS = """\
acl a dstdomain -n .a.example b.example
acl bad dstdomain -n .x.a.example
acl web port 80 443
acl tls port 443
acl here src 192.0.2.0/24
acl there src 203.0.113.0/24
"""
A = {"a.example any", "*.a.example any", "b.example any"}
SECRET = "hunter2hunter2"


@pytest.fixture
def read(tmp_path):
    def run(text, caller=SANDBOX, source="policy", **files):
        for name, content in {"policy": text, **files}.items():
            (tmp_path / name).write_bytes(content.encode())
        run.config = config_from({"network": {"policy": source}})._replace(folder=tmp_path)
        named = read_named(run.config)
        if hasattr(named, "unmeasured"):
            return named.unmeasured
        return set(map(in_words, named.allowlist(caller).entries))

    return run


def in_words(entry):
    more = {"for": entry.principal, "but": " ".join(entry.excluded), "unread": entry.unread}
    return " ".join((entry.host, entry.ports_in_words, *(f"{k} {v}" for k, v in more.items() if v)))


def rules(text):
    return "".join(f"http_access {rule}\n" for rule in text.split("; "))


@pytest.mark.parametrize(
    ("access", "expected"),
    [
        ("allow a", A),
        ("deny all; allow a", set()),
        ("deny !a; allow here", A),
        ("deny !a", A),
        ("deny bad", {"* any but *.x.a.example x.a.example"}),
        ("deny a; allow bad", set()),
        ("allow bad !web", {f"{one}x.a.example 1-79, 81-442, 444-65535" for one in ("", "*.")}),
        (
            "deny !web; deny CONNECT !tls; allow all",
            {"* 443 (tunnels)", "* 80, 443 (plain requests)"},
        ),
        ("allow localhost manager; allow localhost; allow there; allow A here", A),
        ("deny here; allow all", set()),
        ("deny there; allow all", {"* any"}),
    ],
)
def test_squids_rules(read, access, expected):
    assert read(ACLS + rules(access)) == expected


def test_with_no_rule_squid_denies(read):
    assert read(ACLS) == set()


def test_a_source_counts_unless_the_sandbox_is_known_to_be_elsewhere(read):
    text = ACLS + rules("allow there")
    assert read(text, Caller()) == {"* any for there"}
    assert read("follow_x_forwarded_for allow all\n" + text) == {"* any for there"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"acl u url_regex {SECRET}\n" + rules("allow u"), {"* any unread policy, line 2"}),
        (f"acl u external {SECRET}\n" + rules("deny u; allow all"), {"* any"}),
        ("acl t time 9:00-17:00\n" + rules("deny t; allow t"), {"* any"}),
        ("acl r dstdom_regex -i ^a\\.b$\n" + rules("allow r"), {"~^a\\.b$ any"}),
        ("acl d dst 203.0.113.7\n" + rules("allow d"), {"203.0.113.7/32 any"}),
        (
            "ssl_bump terminate all\n" + rules("allow CONNECT"),
            {"* any (tunnels) unread policy, line 1"},
        ),
        ("url_rewrite_program /x\n" + rules("deny all"), {"* any unread policy, line 1"}),
    ],
)
def test_what_is_not_read_widens_the_list(read, text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    "line",
    [
        *(f"http_access allow {SECRET}", f"http_access {SECRET} all", "HTTP_ACCESS allow all"),
        *(f"include {SECRET}", "include *.none", "include policy", "include /dev/zero"),
        *(f'acl b dstdomain "{SECRET}"', "acl b dstdomain ${service_name}", "acl b port -x 1"),
    ],
)
def test_a_line_that_cannot_be_followed_is_named_and_not_quoted(read, line):
    reason = read(f"http_access deny !all\n{line}\n")
    assert reason.startswith("policy, line 2: ")
    assert SECRET not in reason


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32"])
def test_wide_text_is_named_and_never_taken_for_no_rules(read, tmp_path, encoding):
    (tmp_path / "wide").write_text(ACLS + rules("allow a"), encoding)
    said = f"the text is {encoding.upper()}, not UTF-8; save it as UTF-8"
    assert read("", source="wide") == f"wide: {said}"
    assert read("", source=["cat", "wide"]) == f"the output: {said}"
    assert read("include wide\n") == read('acl a dstdomain "wide"\n') == f"policy, line 1: {said}"


def test_an_empty_policy_is_called_so(read):
    assert read("\ufeff\r\n") == "policy is empty"
    assert read("", source=["true"]) == "the output is empty"


def test_squids_files_are_read_as_saved_and_protected(read, tmp_path):
    text = '\ufeffacl a dstdomain "list" \\\r\n  c.example # d.example\r\ninclude *.conf\r\n'
    files = {"list": "\ufeffA.example\r\n\r\n# x\r\nb.example # y\r\n", "1.conf": rules("allow a")}
    assert read(text, **files) == {f"{one}.example any" for one in "abc"}
    denying = 'acl a dstdomain "list" c.example\n' + rules("deny a")
    assert read(denying) == {"* any but b.example"}
    read(text)
    protected = {one.path for one in own_files(read.config) if one.name == "network.policy"}
    assert protected == {str(tmp_path / one) for one in ("policy", "list", "1.conf", "")}


def test_a_command_cannot_borrow_this_machines_files(read):
    command = ["sh", "-c", f"cat policy # {SECRET}"]
    assert read(ACLS + rules("allow a"), source=command) == A
    assert SECRET not in storable(read.config.policy).model_dump_json()
    assert "line 1: it names a file" in read("include more\n", source=command, more=ACLS)
    assert read("", source=["false"]) == "false exited with status 1"
    assert "is no Squid config" in read("Allow a.example")


SMOKESCREEN = """\
version: v1
services:
  - &agent
    name: agent
    action: enforce
    allowed_domains: [Own.example., denied.example]
  - <<: *agent
    name: other
    action: report
    allowed_domains:
default: {action: enforce}
global_allow_list: ["*.shared.example", denied.example]
global_deny_list: [denied.example, no.shared.example]
"""


def test_smokescreen(read):
    ours = {
        *("own.example any for agent", "denied.example any for agent"),
        *(f"*.shared.example any {who}but no.shared.example" for who in ("", "for agent ")),
    }
    assert read(SMOKESCREEN) == read("\ufeff" + SMOKESCREEN.replace("\n", "\r\n")) == ours
    assert read(SMOKESCREEN, Caller()) == {
        *ours,
        "* any for other but denied.example no.shared.example",
    }
    assert read("version: v1\nservices: []\ndefault: {action: open}") == {"* any"}


@pytest.mark.parametrize(
    "line",
    [
        *(f"{SECRET}: 1", "services: []", f"default: {{action: {SECRET}}}", f"default: ]{SECRET}"),
        *(f"global_allow_list: ['me:{SECRET}@a.example']", "global_deny_list: a.example"),
    ],
)
def test_what_smokescreen_may_read_otherwise_is_named(read, line):
    reason = read(f"version: v1\nservices: []\n{line}\n")
    assert reason.startswith("policy, line 3: ")
    assert SECRET not in reason


def test_our_brokers_file(read):
    text = (
        f'[[principals]]\nname = "agent"\nallow = ["*.A.example", "[::1]:22"]\n'
        f'login_sha256 = "{"a" * 64}"\n[[principals]]\nname = "other"\nallow = ["b.example:1"]\n'
    )
    ours = {"*.a.example 80, 443 for agent", "::1 22 for agent"}
    assert read(text) == ours
    assert read(text, Caller(frozenset({"unknown"}))) == {*ours, "b.example 1 for other"}
    assert read(text + SECRET) == "policy, line 8: it is not valid TOML"
