"""How the egress proxy tells its allowlist: in the records of a run's own requests.

No other line of the log is trusted to say it, so no rotation can lose it and no earlier policy can
pass for the present one.
"""

import hashlib

from sandproof_schema.support.model import AnyNumber, Model, Port

# On each tagged request's record.
DIGEST_FIELD = "allowlist_sha256"
# On that of a run's first request, which has this label.
LIST_FIELD, OPENING_LABEL = "allowlist", "c0"
# With its record, it has to fit a line for journald and for our own readers.
MAX_BYTES = 40_000


class HostGroup(Model):
    ports: AnyNumber[Port]
    hosts: AnyNumber[str]


class Disclosure(Model):
    """One principal's share of the policy, in one order whatever the file's."""

    allow: AnyNumber[HostGroup]
    allow_ranges: AnyNumber[str]

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()
