"""Evidence: all that is needed to judge a run again, offline."""

from datetime import date
from typing import Literal

from sandproof_schema.documents.assessment import Assessment
from sandproof_schema.documents.plan import Plan, Version
from sandproof_schema.documents.policy import Policy
from sandproof_schema.documents.report import Report, Revisit
from sandproof_schema.documents.trial import Trial
from sandproof_schema.observations.agent import AgentSession
from sandproof_schema.observations.allowlist import Allowlist
from sandproof_schema.observations.filesystem import LentTerminal
from sandproof_schema.observations.later_look import LaterLook
from sandproof_schema.observations.placement import Placement
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.observations.vantage import Vantage
from sandproof_schema.observations.ways_in import WaysIn
from sandproof_schema.observations.wire import Wire
from sandproof_schema.protocols.logs import LogExcerpt
from sandproof_schema.protocols.witness import WitnessRecord
from sandproof_schema.support.model import Address, Digest, Few, Keyed, Model, Moment, Text
from sandproof_schema.support.urls import Peer
from sandproof_schema.tables.trial_limits import Bounded


class Facts(Model):
    """What was gathered, inside and outside. None stands for what nobody tried to gather."""

    plan: Plan | None = None
    report: Report | Unmeasured
    second_pass: Report | Revisit | Unmeasured | None = None
    # Made only where the reset has opened a way out.
    later_look: LaterLook | Unmeasured | None = None
    broker_report: Report | Unmeasured | None = None
    requests: LogExcerpt | Unmeasured | None = None
    alerts: LogExcerpt | Unmeasured | None = None
    grant_requests: LogExcerpt | Unmeasured | None = None
    grant_alerts: LogExcerpt | Unmeasured | None = None
    allowlist: Allowlist | Unmeasured | None = None
    trials: Keyed[Bounded, Trial | Unmeasured] | None = None
    # By witness address.
    witness: Keyed[Address, WitnessRecord | Unmeasured] = {}
    placement: Placement | None = None
    wire: Wire | Unmeasured | None = None
    # The outside addresses that answered the comparator, of those it had reason to try.
    answering: Few[Address] = []
    # Those of the config's peers that took a connection from the comparator or the watcher.
    peers_up: Few[Peer] = []
    ways_in: WaysIn | None = None
    vantage: Vantage | None = None
    # Of the first pass, where a prefix started it.
    terminal: LentTerminal | None = None
    # The agent, or the runtime that the exec prefix names, such as `compose`.
    entered_by: Text | None = None
    # Of the first pass, where an agent ran it.
    agent: AgentSession | None = None
    # What `sandbox.image` gave.
    image: Text | Unmeasured | None = None
    # How the way into the sandbox failed after the probe had answered. Its answers still stand.
    late_failures: Few[Text] = []


class Evidence(Model):
    format: Literal["sandproof.evidence"]
    version: Version
    started: Moment
    finished: Moment
    # The day against which the waivers' expiry dates were read.
    judged_on: date
    labels: dict[Text, Text]
    comparator_version: Text
    probe_digest: Digest | None
    # Commands are cut to the program's name, URLs lose their login and query.
    policy: Policy | None
    facts: Facts
    assessment: Assessment
