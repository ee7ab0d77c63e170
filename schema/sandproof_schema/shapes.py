"""What known tokens look like. Lengths are minimums, since providers lengthen their tokens."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Shape(NamedTuple):
    kind: str
    # A pattern is compiled and tried only on text that holds one of these.
    hints: tuple[str, ...]
    pattern: str


def _prefixed(kind: str, body: str, *prefixes: str) -> Shape:
    """The prefixes hold no character that is special in a pattern, bar a harmless dot."""
    return Shape(kind, prefixes, f"(?:{'|'.join(prefixes)}){body}")


# An unbroken run, which a long identifier with the same prefix does not have.
_RUN = r"(?:[\w-]{0,40}[_-])?[A-Za-z0-9]{30}[\w-]*"

SHAPES = (
    Shape("AWS access key", ("AKIA", "ASIA"), r"A[KS]IA[A-Z0-9]{16}(?<!EXAMPLE)(?![A-Za-z0-9])"),
    Shape("GitHub token", ("ghp_", "gho_", "ghu_", "ghr_", "ghs_"), r"gh[pours]_[\w.-]{36,}"),
    Shape("GitHub token", ("github_pat_",), r"github_pat_\w{22,}"),
    _prefixed("GitLab token", r"[\w.-]{20,}", "glpat-", "glrt-", "gldt-", "glcbt-", "glptt-"),
    Shape("Slack token", ("xox",), r"xox[abprs]-[\w-]{10,}"),
    Shape("Slack webhook", ("hooks.slack.com/",), r"hooks\.slack\.com/services/[\w/]{24,}"),
    Shape("Anthropic key", ("sk-ant-",), r"sk-ant-[a-z]+\d\d-[\w-]{20,}"),
    Shape("OpenAI key", ("sk-",), r"sk-(?:(?:proj|svcacct|admin)-[\w-]{20,}|[A-Za-z0-9]{32,})"),
    Shape("Google API key", ("AIza",), r"AIza[\w-]{35,}"),
    Shape("Google access token", ("ya29.",), r"ya29\.[\w.-]{20,}"),
    Shape("Hugging Face token", ("hf_",), r"hf_[A-Za-z0-9]{34,}"),
    Shape("npm token", ("npm_",), r"npm_[A-Za-z0-9]{36,}"),
    Shape("PyPI token", ("pypi-AgE",), r"pypi-AgE[\w-]{50,}"),
    Shape("Stripe key", ("k_live_", "k_test_"), r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}"),
    Shape("Vault token", ("hvs.", "hvb."), r"hv[sb]\.[\w-]{24,}"),
    Shape("age key", ("AGE-SECRET-KEY-1",), r"AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
    _prefixed("model provider key", _RUN, "gsk_", "xai-", "pplx-", "r8_", "sk-or-", "nvapi-"),
    _prefixed("agent service key", _RUN, "lsv2_", "e2b_", "tvly-", "pcsk_"),
    _prefixed("cloud service token", _RUN, "dop_v1_", "sbp_", "pul-", "glsa_", "tskey-"),
    _prefixed("service token", _RUN, "shpat_", "lin_api_", "ntn_", "whsec_", "xapp-"),
    _prefixed("registry token", r"[\w-]{27,}", "dckr_pat_", "dckr_oat_", "AKCp"),
    _prefixed("RubyGems key", r"[0-9a-f]{48}", "rubygems_"),
    _prefixed("Databricks token", r"[0-9a-f]{32}", "dapi"),
    _prefixed("Atlassian token", r"[\w=-]{100,}", "ATATT3"),
    _prefixed("Google client secret", r"[\w-]{28,}", "GOCSPX-"),
    Shape("Google refresh token", ("1//0",), r"1//0[\w-]{40,}"),
    Shape("Doppler token", ("dp.st.", "dp.pt."), r"dp\.[sp]t\.(?:[\w-]{1,35}\.)?[A-Za-z0-9]{40,}"),
    Shape("SendGrid key", ("SG.",), r"SG\.[\w-]{22}\.[\w-]{43,}"),
    Shape("Telegram bot token", (":AA",), r"\d{8,10}:AA[\w-]{33,}"),
    Shape("Discord webhook", ("api/webhooks/",), r"api/webhooks/\d{17,20}/[\w-]{60,}"),
    Shape("signed URL", ("&sig=",), r"sig=[\w%+/]{43,129}(?:%3[Dd]|=)"),
    # It gives up at the next possible start, or a run of starts would take quadratic time.
    Shape("JSON web token", ("eyJ",), r"eyJ(?:(?![-_]eyJ)[\w-]){8,}\.[\w-]{8,}\.[\w-]{8,}"),
    Shape(
        "private key",
        ("PRIVATE KEY",),
        r"BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        r"[^<>{}]{0,200}?[A-Za-z0-9+/]{16,}[\w+/=\s\\]*",
    ),
    Shape("private key", ("Private-Lines: ",), r"Private-Lines: \d+\s+[\w+/]{16}[\w+/=\s]*"),
    Shape("private key", ("Static key V1",), r"BEGIN OpenVPN Static key V1-----\s+\w{32}[\w\s]*"),
)

# The login runs to the last "@" before the path, as clients read it.
URL_LOGIN = re.compile(r"(?<=://)(?P<login>[^\s/\"'<>]{1,2048})@(?P<host>[^\s/\"'<>@]*)")


def tokens_in(text: str) -> Iterator[tuple[str, str]]:
    """The kind and value of each known token in the text."""
    # Each hint costs a pass over the text, so a long one is first cut down to its long words.
    is_long = len(text) > 1024
    words = " ".join([word for word in text.split() if len(word) >= 20]) if is_long else text
    for shape in SHAPES:
        for hint in shape.hints:
            if hint in (text if " " in hint else words):
                for match in re.finditer(rf"(?<![A-Za-z0-9])(?:{shape.pattern})", text, re.ASCII):
                    yield shape.kind, match[0]
                break
