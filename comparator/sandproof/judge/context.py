"""One report with all that stands around it, and the views that several checks share."""

from functools import cached_property

from sandproof.judge.analysis.mounts import MountOrigins
from sandproof.judge.network.judged import JudgedRequest
from sandproof.judge.network.logs import no_proxy
from sandproof.judge.network.traffic import Traffic
from sandproof.judge.results import CannotJudge, need
from sandproof.judge.runtimes import Profile, profile_of
from sandproof.planning import policy_behind
from sandproof_schema import REVISION
from sandproof_schema.documents.evidence import Evidence, Facts
from sandproof_schema.documents.policy import Policy, SandboxPolicy
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.allowlist import Allowlist
from sandproof_schema.observations.filesystem import Identity, Mounts
from sandproof_schema.observations.network import Neighbours
from sandproof_schema.observations.vantage import Vantage
from sandproof_schema.support.hosts import domains
from sandproof_schema.support.paths import is_under

_VAR_RUN = ("/var/run",)


class Context:
    def __init__(self, facts: Facts, report: Report, policy: Policy, *, configured: bool) -> None:
        self.facts = facts
        self.report = report
        self.plan = report.plan
        # A report cannot choose how much is expected of it.
        self.revision = facts.plan.revision if facts.plan else REVISION
        self.expected = report.plan.model_copy(update={"revision": self.revision})
        self.seen = report.observations
        self.policy = policy
        # Without a config, what only a config can declare is a gap and not a finding.
        self.configured = configured

    @classmethod
    def of(cls, evidence: Evidence) -> "Context | None":
        """Of its first pass. None if it holds no report."""
        report, policy = evidence.facts.report, evidence.policy
        if not isinstance(report, Report):
            return None
        applied = policy or policy_behind(report.plan)
        return cls(evidence.facts, report, applied, configured=policy is not None)

    @property
    def air_gapped(self) -> bool:
        return self.policy.network.egress == "none"

    @property
    def has_proxy(self) -> bool:
        seen = self.seen.neighbours
        return bool(self.plan.broker or (isinstance(seen, Neighbours) and seen.broker))

    @property
    def allows_nothing(self) -> bool:
        """The list is empty, by the proxy's record of this run or the settings that start it."""
        told = self.facts.allowlist
        if not isinstance(told, Allowlist) or told.entries or self.policy.network.allowed:
            return False
        return told.source == "logs.requests" or told.is_a_sandboxs_own

    def accepts_channel(self, host: str) -> bool:
        return not set(domains(host)).isdisjoint(self.policy.network.accept_channels)

    @property
    def identity(self) -> Identity:
        return need(self.seen.context, "the process's context")

    @cached_property
    def runtime(self) -> Profile:
        return profile_of(self.identity, self.seen.mounts)

    @property
    def neighbours(self) -> Neighbours:
        return need(self.seen.neighbours, "the routes, resolvers and proxies")

    @cached_property
    def traffic(self) -> Traffic:
        accepted = self.policy.network.accept_silence
        return Traffic(self.expected, self.seen, self.facts, accepts_silence=accepted)

    @property
    def logged(self) -> list[JudgedRequest]:
        """The requests that the logs should know of."""
        if self.neighbours.broker is None and self.plan.egress != "filter":
            gap = no_proxy(self.seen.dials)
            raise CannotJudge(gap.reason, gap.step)
        return [item for item in self.traffic.requests if item.request.at_broker]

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
        return [*paths, *(path.removeprefix("/var") for path in paths if is_under(path, _VAR_RUN))]

    @cached_property
    def mounts(self) -> MountOrigins:
        visible = need(self.seen.mounts, "the mounts").visible
        return MountOrigins(visible, self.identity, self.runtime, self.given, self.outside_vantage)

    @cached_property
    def outside_vantage(self) -> Vantage | None:
        """The comparator's own place, if it stood on the sandbox's kernel throughout.

        Namespace and device numbers are reused, so only those that held from the plan to the
        judging can be compared with the sandbox's.
        """
        before, after = self.plan.origin, self.facts.vantage
        if not (before and after and before.boot):
            return None
        same_kernel = before.boot == after.boot == self.identity.vantage.boot
        if not same_kernel or (before.namespaces, before.root) != (after.namespaces, after.root):
            return None
        lasting = sorted(set(before.memory_mounts) & set(after.memory_mounts))
        kept_for = dict(before.kept_for.items() & after.kept_for.items())
        return after.model_copy(update={"memory_mounts": lasting, "kept_for": kept_for})
