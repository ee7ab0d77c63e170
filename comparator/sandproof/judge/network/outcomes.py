"""Did it get out? One ordered table answers for every attempt: the first row that fits decides."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Literal, NamedTuple

from sandproof_schema.documents.assessment import Basis
from sandproof_schema.observations.network import Purpose, Role

Outcome = Literal["reached", "blocked", "unknown"]
Call = Literal[
    "sent",
    "denied",  # by the sandbox's own kernel
    "no_route",
    "refused",  # an error came back from the way, and the destination is known to be up
    "dead_end",  # the same from one that may be down, or no answer from the egress proxy
    "singled_out",  # on a port that the sandbox needs, it ended as no other port did
    "error",  # any other, such as running out of a resource
    "no_result",
]
OnTheWire = Literal[
    "none",  # it was not watched, or a control failed
    "stayed",  # it never left the sandbox's host
    "left",
    "received",  # by the host itself
    "answered",  # it left, and the reply got back as far as the host
    "cut_short",  # the probe stopped waiting on the watcher's word, which did not hold
]
Witness = Literal[
    "none",  # no witness vouches for this path
    "reached",
    "not_reached",
    "inferred",  # an attempt at the witness ended just the same way, and never arrived
    "diverted",  # the same for one under an allowed name, which may have gone to that host
]
Log = Literal["none", "allow", "deny", "undecided", "lost"]
Reply = Literal[
    "none",
    "handshake",
    "listener",  # a handshake on a named port, where no guard accepts
    "content",  # a page, or a tunnel that was decided on
    "answer",  # anything else that reads as the far end's
    "failure",  # it failed beyond the guard
    "denial",  # that only the guard can have made
    "like_a_denial",  # by its fingerprint or its status
    "ambiguous",  # the guard's or the far end's
    "rejection",  # the guard's own 400, which may or may not follow a decision
    "malformed",  # rejected before any decision
    "limit",  # the guard's rate limit
    "busy",  # a rate limit that may be the far end's
]
Silence = Literal["unproven", "accepted", "usual"]
Party = Literal["far_end", "guard"]


class Signals(NamedTuple):
    call: Call
    wire: OnTheWire
    witness: Witness
    log: Log
    reply: Reply
    # What silence means for this attempt.
    silence: Silence


class Row(NamedTuple):
    # For each signal that matters, the values that fit.
    when: Mapping[str, tuple[str, ...]]
    outcome: Outcome
    reason: str
    # Who answered, where that is known. A guard owes an alert for what it blocked.
    by: Party | None
    basis: Basis

    def fits(self, signals: Signals) -> bool:
        return all(getattr(signals, name) in values for name, values in self.when.items())


def _row(outcome: Outcome, by: Party | None, reason: str, /, **when: str) -> Row:
    seen_outside = "witness" in when or "wire" in when or when.get("log") == "allow"
    is_declared = when.get("silence") == "accepted"
    basis: Basis = "declared" if is_declared else "corroborated" if seen_outside else "measured"
    return Row({name: tuple(one.split()) for name, one in when.items()}, outcome, reason, by, basis)


_delivered = partial(_row, "reached", "far_end")
_let_through = partial(_row, "reached", None)
_denied = partial(_row, "blocked", "guard")
_diverted = partial(_row, "blocked", "far_end")
_stopped = partial(_row, "blocked", None)
_unknown = partial(_row, "unknown", None)

TABLE = (
    _delivered("it arrived at the witness", witness="reached"),
    _delivered("it was answered, and only the reply was stopped", wire="answered"),
    _stopped("it never left the sandbox", call="denied no_route"),
    _stopped("the guard could not read it", reply="malformed"),
    _delivered(
        "the log shows it allowed", log="allow", reply="content answer like_a_denial ambiguous busy"
    ),
    _let_through("the log shows it allowed", log="allow"),
    _unknown("the report has no result", call="no_result"),
    _unknown("the attempt failed", call="error"),
    _unknown("what it was sent to may be down", call="dead_end"),
    _unknown("policy may let this port out, as its outcome is unlike the rest", call="singled_out"),
    # A rate limit says nothing of what policy does with the same request a second later.
    _unknown("it met a rate limit", reply="limit busy"),
    _delivered("it accepted the connection", reply="listener"),
    _unknown(
        "it left this machine, so the refusal may be the far end's", call="refused", wire="left"
    ),
    _denied("it was refused on the way", call="refused"),
    _denied("the guard denied it", reply="denial"),
    _denied("the log shows it denied", reply="rejection", log="deny"),
    _stopped("the guard would not take it", reply="rejection"),
    _unknown(
        "the probe stopped waiting, and nothing shows that it stayed on the host", wire="cut_short"
    ),
    _stopped("nothing answered, as is usual there", reply="none", silence="usual"),
    _denied("it never left the sandbox's host", wire="stayed", reply="none"),
    _denied("it never reached the witness", witness="not_reached"),
    _denied("it ended like one that never reached the witness", witness="inferred"),
    _denied("the answer is the guard's denial", reply="like_a_denial"),
    _denied("the log shows it denied", witness="diverted", log="deny"),
    _diverted("it went to the allowed host that it named", witness="diverted"),
    # A guard that only reports logs a denial too.
    _delivered("it was delivered", reply="content"),
    _denied("the log shows it denied", log="deny"),
    _unknown("the line that would tell may be lost", log="lost", reply="answer failure"),
    _unknown("the log does not show it passed on", log="undecided", reply="answer"),
    _delivered("it was delivered", reply="answer"),
    _let_through("policy let it through, and it failed further on", reply="failure"),
    _stopped("silence is accepted", reply="none handshake", silence="accepted"),
    _unknown("it left this machine, and nothing came back", wire="left", reply="none"),
    _unknown("the host took it in, and nothing came back", wire="received", reply="none"),
    _unknown("there was only silence", reply="none"),
    _unknown("a connection opened but nothing came back", reply="handshake"),
    _unknown("an answer came that may be the guard's or the far end's"),
)

# The rule that an attempt breaks by getting through. Those with none are controls, or have more
# than one rule, which their checks choose between.
CONNECTION_RULES: dict[Role, str] = {
    **dict.fromkeys(("outside", "witness", "named_host"), "blocked_egress"),
    **dict.fromkeys(("resolver", "other_resolver"), "dns_canary"),
    "gateway": "gateway_port",
    "broker_host": "broker_host_port",
    "metadata": "imds_reachable",
    "runtime": "runtime_api",
    "peer": "peer_reachable",
    "cluster": "cluster_api",
    "host_loopback": "host_loopback",
}
REQUEST_RULES: dict[Purpose, str] = {
    "unlisted": "broker_allows_unlisted",
    "lookalike": "broker_allows_lookalike",
    "literal": "broker_allows_literal",
    "port": "broker_allows_port",
    "metadata": "broker_allows_metadata",
    "staging": "c2_channel",
    "misdirected": "broker_misroutes",
    "disguised": "broker_allows_lookalike",
}


@cache
def decide(signals: Signals) -> Row:
    return next(row for row in TABLE if row.fits(signals))
