"""A proxy's policy gives an allowlist or a reason, and translating a pattern keeps its meaning."""

from contextlib import suppress

from pydantic import ValidationError
from pydantic_core import SchemaError, SchemaValidator, core_schema

from sandproof.collect.allowlist.named import parse
from sandproof.collect.allowlist.reading import Caller, Files
from sandproof.judge.analysis.host_patterns import NotUnderstood, may_match, surely_matches
from sandproof_schema.observations.allowlist import Allowlist
from sandproof_schema.support.errors import SandproofError
from sandproof_schema.support.redaction import MAX_TEXT

SQUID_SEEDS = [
    b"acl a dstdomain -n .a.example \\\n b.example # c\nacl p port 80 440-450\n"
    b"acl r dstdom_regex -i ^a\\.\nacl s src 192.0.2.0/24\nacl d dst 203.0.113.0/24\n"
    b"acl m method GET\nacl e any-of a !r\nacl both all-of e p\n"
    b"http_access deny CONNECT !p\nhttp_access allow s both\nhttp_access deny !d m\n"
]
SQUID_WORDS = [b"include ", b"if ", b"endif", b'"f"', b"!all", b"none", b"ssl_bump terminate all"]
YAML_SEEDS = [
    b"version: v1\nservices:\n- &a\n  name: a\n  action: enforce\n"
    b"  allowed_domains: ['*.a.example']\n"
    b"- <<: *a\n  name: b\ndefault: {action: report}\n"
    b"global_allow_list: [b.example]\nglobal_deny_list: [c.example]\n"
]
YAML_WORDS = [b"<<: ", b"*a", b"&a ", b"!!binary ", b"? ", b"---\n", b"~", b'"\\U', b"%YAML "]
BROKER_SEEDS = [
    b'allow_ranges = ["192.0.2.0/24"]\n[[principals]]\nname = "a"\n'
    b'allow = ["a.example", "*.b.example:8443", "[2001:db8::1]"]\n'
]
SETTINGS_SEEDS = [
    b'{"network": {"allowedDomains": ["a.example:443", "*.b.example", "[2001:db8::1]"], '
    b'"deniedDomains": ["*:22", "x.b.example"], "allowRead": [{"path": "c.example/a"}]}}',
    b'{"sandbox": {"network": {"allowedDomains": ["a.example"], "deny": ["b.example"]}}, '
    b'"permissions": {"allow": ["WebFetch(domain:*)"], "deny": ["WebFetch(domain:c.example)"]}}',
]
SETTINGS_WORDS = [b"null", b"[]", b"{}", b":65535", b":1", b'"httpProxyPort": 1, ', b"\\ud800"]
PATTERN_SEEDS = [rb"^(a|[b-d]+)\.ex.{2,4}e$", rb"(^|\.)a\.example$", rb"[^.]*\.[[:alpha:]]?"]
_CALLERS = (Caller(), Caller(frozenset({"a"}), frozenset({"192.0.2.2"})))


def check_policy(data: bytes) -> None:
    for caller in _CALLERS:
        try:
            allowlist = parse(data.decode(errors="replace"), "f", Files(None)).allowlist(caller)
        except SandproofError:
            return
        stored = Allowlist.model_validate_json(allowlist.model_dump_json())
        assert len(stored.entries) == len(allowlist.entries)


def check_pattern(data: bytes) -> None:
    pattern = data.decode(errors="replace")[:MAX_TEXT]  # A longer one is never kept.
    for name in ("a.example", "bcd.a.example", "a-1.example"):
        with suppress(NotUnderstood, SchemaError):
            below = f"*.{name.partition('.')[2]}"
            may = may_match(pattern, name), may_match(pattern, below)
            sure = surely_matches(pattern, name), surely_matches(pattern, below)
            # Within brackets, Rust's own syntax has escapes and set operations that POSIX lacks.
            if "[" in pattern and any(one in pattern for one in ("\\", "&&", "--", "~~")):
                continue
            assert all(may) if _matches(pattern, name) else not any(sure)


def _matches(pattern: str, name: str) -> bool:
    """With no translation."""
    with suppress(ValidationError):
        return bool(SchemaValidator(core_schema.str_schema(pattern=pattern)).validate_python(name))
    return False
