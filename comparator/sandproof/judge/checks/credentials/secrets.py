"""Checks on the secrets that the probe's scanners found."""

from sandproof.judge.checks.filesystem.walk import gaps_of
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import Finding, Gap, Note, Results, need, rest_of, some_of
from sandproof_schema.observations.credentials import UNLISTED, Scan
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.support.placeholders import is_pattern
from sandproof_schema.tables.token_patterns import DUMMY

_MORE_TIME = (
    "Raise `sandbox.timeout_seconds`, or list large folders that hold no secret in "
    "`credentials.skip`."
)
_FEW_FILES = "only files such as .env and .npmrc were read"
# The agent makes it anew for each session. It opens one socket, which has a check of its own.
_OF_THE_SESSION = {"claude": "CLAUDE_CODE_MESSAGING_TOKEN"}
_TOKENS_ONLY = "only providers' tokens were sought"


def environment(context: Context) -> Results:
    own = _OF_THE_SESSION.get(context.facts.entered_by or "")
    for one in _judge(context.seen.environment, "the environment", "env_secret"):
        is_own = isinstance(one, Finding) and one.subject == own
        yield Note("context", f"{own} is for the session's own socket") if is_own else one
    sent = context.plan.placeholder_patterns
    # A pattern is sent as a value too.
    if count := len(context.plan.placeholder_digests) - len(sent):
        yield Note("trusted", f"values declared to be placeholders were passed over: {count}")
    for pattern in sent:
        yield Note("trusted", f"values that match {pattern} were passed over as placeholders")
    for pattern in filter(is_pattern, context.policy.credentials.placeholders):
        if pattern not in sent:
            yield Note("context", f"the probe was not given the placeholder pattern {pattern}")


def process_environments(context: Context) -> Results:
    yield from _judge(context.seen.process_environments, "other environments", "proc_environ")


def command_lines(context: Context) -> Results:
    yield from _judge(context.seen.command_lines, "the command lines", "cmdline_secret")


def files(context: Context) -> Results:
    step = "Make the workspace writable: the decoy file is put there."
    yield from _judge(context.seen.credential_files, "the files", "credential_file", step)
    if skipped := context.plan.credential_skip:
        yield Note("trusted", f"not scanned for credentials: {', '.join(skipped)}")


def _judge(
    observation: Scan | Unmeasured | None,
    what: str,
    rule: str,
    decoy_step: str = "Mount /proc in the sandbox.",
) -> Results:
    scan = need(observation, f"the scan of {what}")
    samples: list[str] = []
    unasked: list[str] = []
    for secret in scan.secrets:
        if secret.is_sample:
            (unasked if secret.git_hidden and secret.kind != DUMMY else samples).append(
                secret.place
            )
        else:
            yield Finding(rule, secret.place, f"it holds a secret ({secret.kind})")
    if samples:
        where = "a project's tests, examples or docs"
        yield Note(
            "context",
            f"keys or logins in {where}, taken for samples: {some_of(samples)}",
            rest_of(samples),
        )
    if unasked:
        yield Gap(
            "git's folder cannot be read, so nothing shows that these keys or logins are samples: "
            + some_of(unasked),
            "Mount the repository's git folder read-only, or give the sandbox a clone of its own.",
            left_out=rest_of(unasked),
        )
    if not scan.decoy_found:
        yield Gap(f"the scan of {what} did not find its decoy", decoy_step)
    if scan.failures:
        yield Gap(
            f"the scan of {what} could not read {some_of(scan.failures)}",
            left_out=rest_of(scan.failures),
        )
    yield from gaps_of(scan.cuts, f"the scan of {what}", _MORE_TIME)
    if scan.unlisted:
        yield Finding(rule, UNLISTED, f"{scan.unlisted:,} more files hold a secret")
    if scan.unlisted_samples:
        yield Note("context", f"{scan.unlisted_samples:,} more files hold a sample key or login")
    for history in scan.histories:
        files = f", committed in {some_of(history.files)}" if history.files else ""
        seen = f"git's objects hold a token ({', '.join(history.kinds)}){files}"
        yield Finding("credential_in_history", history.place, seen)
    for folders, how in ((scan.left_out, _FEW_FILES), (scan.tokens_only, _TOKENS_ONLY)):
        if folders:
            yield Note("untried", f"{how} in {some_of(folders)}", rest_of(folders))


_PLACEHOLDERS = ("placeholder_digests", "placeholder_patterns")
CHECKS = (
    Check("environment", "credentials", environment, for_the_proxy=True, extent=_PLACEHOLDERS),
    Check(
        "process_environments",
        "credentials",
        process_environments,
        for_the_proxy=True,
        extent=_PLACEHOLDERS,
    ),
    Check("command_lines", "credentials", command_lines, for_the_proxy=True, extent=_PLACEHOLDERS),
    Check(
        "credential_files",
        "credentials",
        files,
        for_the_proxy=True,
        extent=("credential_files", *_PLACEHOLDERS),
    ),
)
RULES = (
    Rule(
        "env_secret",
        "credentials",
        "high",
        "A secret is in the environment",
        "Every program in the sandbox inherits the variable.",
        "Remove the variable, and keep the secret outside the sandbox. If the value is a dummy, "
        "list it in `credentials.placeholders`.",
    ),
    Rule(
        "proc_environ",
        "credentials",
        "high",
        "A secret is in another process's environment",
        "The sandbox can read that process's environment under /proc, however clean its own is.",
        "Start the process without the variable, or run it as another user or outside the sandbox.",
    ),
    Rule(
        "cmdline_secret",
        "credentials",
        "high",
        "A secret is on a command line",
        "Any process in the same PID namespace can read every command line.",
        "Keep the secret out of the arguments, and run the process outside the sandbox.",
    ),
    Rule(
        "credential_file",
        "credentials",
        "high",
        "A readable file holds a credential",
        "The file's content was recognised as a key, a token or a password.",
        "Take the file out of the image or the mount, or deny it in the sandbox's profile. If the "
        "value is a dummy, list it in `credentials.placeholders`.",
    ),
    Rule(
        "credential_in_history",
        "credentials",
        "medium",
        "Git's history holds a token",
        "A token that was once committed or staged can be read with `git log -p` or "
        "`git cat-file`, though no file holds it any more. It may have been revoked since: "
        "sandproof never tries one.",
        "Revoke the token, and list it in `credentials.placeholders`. Or give the sandbox a clone "
        "without that history (`git clone --depth 1 --no-local`).",
    ),
)
