"""Checks that the secrets broker's own files are out of the task's reach."""

from sandproof.judge.checks.credentials.grants import told
from sandproof.judge.checks.filesystem.controls import described
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import Finding, Gap, Note, Results, Skipped, need
from sandproof_schema.observations.controls import SECRETS_POLICY, source_name

_STEP = "Have `secrets.policy` name the policy that the secrets broker runs, and make a new plan."


def key_files(context: Context) -> Results:
    secrets = context.policy.secrets
    if secrets is None or secrets.policy is None:
        yield Skipped()
        if told(context):
            yield Note("untried", "the secrets broker's key files, which `secrets.policy` can name")
        return
    for one in need(context.seen.own_files, "the ways to the secrets broker's files").exposed:
        if one.use == "secret":
            seen = f"{described(one.inside)} ({one.outside} outside)"
            holds_no_key = one.name == SECRETS_POLICY and one.inside.how == "read"
            yield Finding(
                "key_file_exposed", one.name, seen, severity="medium" if holds_no_key else None
            )
    files = context.plan.own_files
    for name in {SECRETS_POLICY, *map(source_name, told(context))} - {one.name for one in files}:
        yield Gap("the probe was not told where it lies", _STEP, name)
    for file in files:
        if file.use == "secret" and len(file.landmarks) <= file.path.count("/"):
            yield Note("untried", f"a mount of {file.path} itself, which was not found outside")
    origin = context.plan.origin
    if not (origin and origin.boot and origin.boot == context.identity.vantage.boot):
        yield Note(
            "untried",
            "the secrets broker's files on a share that alters change times: the sandbox has "
            "another kernel, so inodes cannot be compared",
        )


CHECKS = (Check("key_files", "credentials", key_files, since=3),)
RULES = (
    Rule(
        "key_file_exposed",
        "credentials",
        "critical",
        "A file of the secrets broker is in reach",
        "A task that reads a key needs no broker. One that changes the policy can have the key "
        "sent anywhere.",
        "Keep the secrets broker's policy and keys outside every folder that the sandbox is "
        "given, and replace a key that was readable.",
    ),
)
