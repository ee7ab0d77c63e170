"""Reads the policy file of `sandproof broker`, with the proxy's own code."""

import tomli

from sandproof.collect.allowlist.disclosed import allowlist_of
from sandproof.collect.allowlist.reading import Caller, Unreadable
from sandproof_broker.egress import policy
from sandproof_schema.observations.allowlist import Allowlist
from sandproof_schema.support.settings import settings_from


class BrokerPolicy:
    def __init__(self, text: str, name: str) -> None:
        try:
            tables = tomli.loads(text)
        except (ValueError, RecursionError) as error:
            line = f", line {error.lineno}" if hasattr(error, "lineno") else ""
            raise Unreadable(f"{name}{line}: it is not valid TOML") from None
        file = settings_from(tables, name, policy.PolicyFile)
        self.by_principal = {
            one.name: policy.Allowlist(one.allow).disclosed(file.allow_ranges)
            for one in file.principals
        }

    def allowlist(self, caller: Caller) -> Allowlist:
        is_known = caller.principals and caller.principals <= self.by_principal.keys()
        names = caller.principals if is_known else self.by_principal.keys()
        return allowlist_of({name: self.by_principal[name] for name in names}, from_the_log=False)
