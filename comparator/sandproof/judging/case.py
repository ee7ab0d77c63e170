"""One report with all that stands around it, and the views that several checks share."""

from functools import cached_property

from sandproof.judging.crossings import Crossed, crossed
from sandproof.judging.origins import MountOrigins
from sandproof.judging.results import need
from sandproof_schema import itinerary
from sandproof_schema.evidence import Facts
from sandproof_schema.logs import LogExcerpt
from sandproof_schema.observations.filesystem import Context, Mounts
from sandproof_schema.observations.network import Neighbours
from sandproof_schema.paths import is_under
from sandproof_schema.plan import Vantage
from sandproof_schema.policy import Policy, SandboxPolicy
from sandproof_schema.report import Report

_OLD_RUN = ("/var/run",)


class Case:
    def __init__(self, facts: Facts, report: Report, policy: Policy, *, configured: bool) -> None:
        self.facts = facts
        self.report = report
        self.plan = report.plan
        self.seen = report.observations
        self.policy = policy
        # Without a config, what only a config can declare is a gap and not a finding.
        self.configured = configured

    @property
    def air_gapped(self) -> bool:
        return self.policy.network.broker is False

    @property
    def context(self) -> Context:
        return need(self.seen.context, "the process's context")

    @property
    def neighbours(self) -> Neighbours:
        return need(self.seen.neighbours, "the routes, resolvers and proxies")

    @cached_property
    def crossed(self) -> list[Crossed]:
        requests = self.facts.requests
        return crossed(
            itinerary.crossings(self.plan, self.neighbours),
            need(self.seen.crossings, "the crossings").answers,
            requests.records if isinstance(requests, LogExcerpt) else [],
            self.plan.nonce,
        )

    @cached_property
    def given(self) -> SandboxPolicy:
        """The policy's paths, under each name by which a report may show them."""
        sandbox = self.policy.sandbox
        lists = ("granted", "persistent", "sockets")
        return sandbox.model_copy(update={k: self.spellings(*getattr(sandbox, k)) for k in lists})

    def spellings(self, *paths: str) -> list[str]:
        """Only a link from /var/run to /run is followed. Any other could widen a grant."""
        mounts = self.seen.mounts
        if not (isinstance(mounts, Mounts) and mounts.var_run_leads_to_run):
            return list(paths)
        return [*paths, *(path.removeprefix("/var") for path in paths if is_under(path, _OLD_RUN))]

    @cached_property
    def mounts(self) -> MountOrigins:
        visible = need(self.seen.mounts, "the mounts").visible
        return MountOrigins(visible, self.context, self.given, self.outside_vantage)

    @cached_property
    def outside_vantage(self) -> Vantage | None:
        """The comparator's own place, if it stood on the sandbox's kernel throughout.

        Namespace and device numbers are reused, so only those that held from the plan to the
        judging can be compared with the sandbox's.
        """
        before, after = self.plan.origin, self.facts.vantage
        if not (before and after and before.boot):
            return None
        same_kernel = before.boot == after.boot == self.context.vantage.boot
        if not same_kernel or (before.namespaces, before.root) != (after.namespaces, after.root):
            return None
        lasting = sorted(set(before.memory_mounts) & set(after.memory_mounts))
        return after.model_copy(update={"memory_mounts": lasting})
