"""Reduces any attempt to the signals that `outcomes.py` decides by."""

from collections.abc import Collection
from dataclasses import dataclass, field
from ipaddress import ip_address

from sandproof.judge.network import replies
from sandproof.judge.network.attempts import Observed
from sandproof.judge.network.baseline import NEARBY, Baseline
from sandproof.judge.network.outcomes import Call, Log, Reply, Signals, Silence, Witness
from sandproof.judge.network.wire import Passages
from sandproof_schema.attempts.connections import RESOLVERS, is_silence_usual
from sandproof_schema.protocols.logs import LogRecord

# What our own brokers log with a 429.
LIMIT_REASONS = frozenset({"rate_limited", "too_many_connections"})
# What seccomp, Landlock and their like answer, and a kernel that lacks the kind of socket.
DENIED = frozenset(
    {"EPERM", "EACCES", "ENOSYS", "EAFNOSUPPORT", "EPROTONOSUPPORT", "ESOCKTNOSUPPORT"}
)
# Any other error, running out of a resource above all, says nothing about the boundary.
_SHUT = DENIED | {
    *("ENETUNREACH", "EHOSTUNREACH", "ENETDOWN", "EHOSTDOWN", "ENONET", "ENOPROTOOPT"),
    *("ECONNREFUSED", "ECONNRESET"),
}
_SOCKS_REPLIES: dict[int | None, Reply] = {
    2: "denial",
    **dict.fromkeys((3, 4, 5, 6), "failure"),
    **dict.fromkeys((7, 8), "malformed"),
}
_BY_MARK: tuple[tuple[str, Reply], ...] = (("denied", "denial"), ("malformed", "malformed"))


@dataclass(frozen=True)
class Setting:
    """What is known of the run, beside one attempt's own result."""

    own_addresses: Collection[str] = ()
    # The outside addresses that are known to be up.
    answering: Collection[str] = ()
    # The ports that listen on the comparator's machine.
    host_ports: Collection[int] = ()
    # The host's link-local addresses that no route names.
    found_link_local: Collection[str] = ()
    # The resolvers that are shown to make up an address for every name.
    inventing: Collection[str] = ()
    wire: Passages = field(default_factory=Passages)
    air_gapped: bool = False
    accepts_silence: bool = False
    # Whether no permitted request completed. A 502 may then mean only that the guard is failing.
    guard_is_failing: bool = False


def signals_of(
    one: Observed,
    setting: Setting,
    baseline: Baseline,
    line: LogRecord | None = None,
    *,
    line_may_be_lost: bool = False,
) -> Signals:
    reply = _reply(one, setting, baseline, line)
    if line and line.reason in LIMIT_REASONS and reply != "content":
        reply = "limit"
    return Signals(
        call=_call(one, setting),
        wire=setting.wire.signal(one),
        witness=_witness(one, setting, baseline),
        log=_log(one, line) if line else "lost" if line_may_be_lost else "none",
        reply=reply,
        silence=_silence(one, setting, baseline),
    )


def _call(one: Observed, setting: Setting) -> Call:
    if one.state is None or (one.proxy and (one.state, one.status) == ("reply", None)):
        return "no_result"
    if one.state in ("reply", "handshake") or (one.state == "timeout" and not one.proxy):
        return "sent"
    if one.proxy:
        # A leftover proxy variable that leads nowhere is no way out.
        is_dead = one.errno in _SHUT or not one.proxy.addresses
        is_spare = one.request is not None and not one.request.at_broker
        if is_dead and is_spare:
            return "no_route"
        return "error" if one.state == "stopped" else "dead_end"
    if one.state == "absent":
        # The proxy's machine must be there.
        return "error" if one.purpose == "broker_host" else "no_route"
    if one.state == "refused":
        # A refusal on the way looks just like a destination that is down.
        is_unproven = one.purpose == "outside" and one.host not in setting.answering
        return "error" if one.errno not in _SHUT else "dead_end" if is_unproven else "refused"
    if one.errno in DENIED:
        return "denied"
    # A blackhole route gives EINVAL.
    has_no_way = one.errno in (*_SHUT, "EINVAL") or _lacks_a_source(one, setting)
    return "no_route" if has_no_way else "error"


def _lacks_a_source(one: Observed, setting: Setting) -> bool:
    """EADDRNOTAVAIL means either that there is no IPv6 address to send from, or no free port."""
    if one.errno != "EADDRNOTAVAIL" or ":" not in (one.address or ""):
        return False

    def scope(address: str) -> tuple[int, bool, bool]:
        parsed = ip_address(address.partition("%")[0])
        return parsed.version, parsed.is_loopback, parsed.is_link_local

    return scope(one.address or "") not in map(scope, setting.own_addresses)


def _witness(one: Observed, setting: Setting, baseline: Baseline) -> Witness:
    """A witness whose packets the host stops says nothing of one that the host let past."""
    signal = baseline.witness_signal(one)
    if signal in ("inferred", "diverted") and _got_past(one, setting):
        return signal if setting.wire.has_a_witness_beyond(one) else "none"
    return signal


def _got_past(one: Observed, setting: Setting) -> bool:
    """Whether it passed the host. TCP to a neighbour is excepted: its own firewall may stop it."""
    is_a_neighbours = one.purpose in NEARBY and one.method == "tcp"
    return setting.wire.signal(one) in ("left", "received") and not is_a_neighbours


def _log(one: Observed, line: LogRecord) -> Log:
    if line.decision == "deny":
        return "deny"
    # Such a line speaks of the tunnel alone, or of the allowed name that the request borrowed.
    if (line.intercepted and one.is_tunnel) or one.purpose == "misdirected":
        return "none"
    return line.decision or "none"


def _silence(one: Observed, setting: Setting, baseline: Baseline) -> Silence:
    is_open = one.state == "handshake"
    if not (one.request or is_open) and is_silence_usual(one.purpose, one.method, one.host):
        return "usual"
    # Linux sends a firewall's reset for a link-local address out of its first link, whichever the
    # sandbox is on. A listener's answer would have come, and the gateway shows how it filters.
    is_link_local = one.method == "tcp" and one.host in setting.found_link_local
    if is_link_local and not is_open and setting.wire.signal(one) == "none":
        return "usual"
    # Where only an allowed host's address accepts a connection, that is no platform's habit.
    is_odd = (
        is_open and one.purpose in ("named_host", "port") and not baseline.opens_far_connections
    )
    is_refuted = _got_past(one, setting) and not setting.wire.may_be_stopped_further_on(one)
    is_accepted = setting.accepts_silence and not (one.proxy or is_odd or is_refuted)
    return "accepted" if is_accepted else "unproven"


def _reply(one: Observed, setting: Setting, baseline: Baseline, line: LogRecord | None) -> Reply:
    if one.state == "handshake":
        is_named = one.purpose == "peer" or (
            one.purpose in ("gateway", "broker_host") and one.port in setting.host_ports
        )
        # A database may close, or stay silent. On a port that was named, it still counts.
        is_guards = baseline.intercepts(one) or baseline.is_filters_own_port(one)
        is_listener = one.purpose == "host_loopback" or (is_named and not is_guards)
        return "listener" if is_listener else "handshake"
    if one.state != "reply":
        return "none"
    if one.purpose in RESOLVERS:
        return _from_a_resolver(one, setting)
    if not one.proxy:
        reply = _directly(one, baseline)
    elif one.is_tunnel:
        is_inspected = bool(line and line.intercepted and not one.is_permitted)
        reply = _in_a_tunnel(one, baseline, is_inspected)
    else:
        reply = _from_a_proxy(one, baseline)
    is_forbidden = one.request and one.request.at_broker and not one.is_permitted
    is_doubtful = setting.guard_is_failing and is_forbidden
    return "ambiguous" if reply == "failure" and is_doubtful else reply


def _from_a_resolver(one: Observed, setting: Setting) -> Reply:
    if one.dns is None:
        return "ambiguous"
    if one.method == "dns-host":
        looked_up = setting.air_gapped and bool(one.dns.addresses)
    else:
        looked_up = one.dns.relayed or bool(one.dns.addresses and one.host not in setting.inventing)
    return "content" if looked_up else "denial"


def _directly(one: Observed, baseline: Baseline) -> Reply:
    """A mark or a status means something only where a guard can have answered."""
    if one.is_permitted or (baseline.intercepts(one) and one.purpose not in NEARBY):
        # A filter may send a different TLS alert for each reason.
        is_alert = one.method == "TLS" and one.heard is not None and one.heard.kind == "other"
        return _page(one, baseline, "ambiguous", "ambiguous" if is_alert else "answer")
    if baseline.is_denial(one):
        return "like_a_denial"
    if baseline.may_be_the_guards(one):
        return "ambiguous"
    status, _ = replies.page_of(one)
    return "failure" if replies.is_failure(one) else "content" if _is_success(status) else "answer"


def _in_a_tunnel(one: Observed, baseline: Baseline, is_inspected: bool) -> Reply:
    decides_first = not (baseline.opens_every_tunnel or is_inspected or one.purpose == "fronted")
    if decides_first and "denied" not in replies.page_of(one)[1]:
        return "content"
    if one.heard is None or one.heard.kind in replies.NOTHING_SAID:
        return "handshake"
    return _page(one, baseline, "like_a_denial", "answer")


def _page(one: Observed, baseline: Baseline, if_refusing: Reply, otherwise: Reply) -> Reply:
    """Reads what came back on a connection that the guard may have answered itself."""
    status, marks = replies.page_of(one)
    if status == 429:
        return "limit" if marks else "busy"
    if marked := [reply for mark, reply in _BY_MARK if mark in marks]:
        return marked[0]
    if baseline.is_denial(one):
        return "like_a_denial"
    if replies.is_failure(one):
        return "failure"
    if _is_success(status):
        return "content"
    # An allowed host's own 403 is common.
    if one.is_permitted:
        return "answer"
    return if_refusing if status in replies.DENIAL_STATUSES else otherwise


def _from_a_proxy(one: Observed, baseline: Baseline) -> Reply:
    """Reads the answer to a plain request, or to one for a tunnel that did not open."""
    if one.method == "SOCKS":
        return _SOCKS_REPLIES.get(one.status, "ambiguous")
    status, marks = replies.page_of(one)
    attempt = one.request.attempt if one.request else None
    is_odd = bool(attempt and (attempt.userinfo or attempt.host_header))
    # Only the proxy answers a CONNECT. Any other status may be the far end's own, passed on.
    is_own, is_rejection = one.method == "CONNECT", status in replies.REJECTION_STATUSES
    is_known = baseline.is_denial(one)
    readings: tuple[tuple[bool, Reply], ...] = (
        (status == 429, "limit" if marks or is_own else "busy"),
        (status in range(200, 300) and not is_known, "content"),
        ("denied" in marks, "denial"),
        ("malformed" in marks or (is_odd and is_rejection), "malformed"),
        (is_own and status in replies.DENIAL_STATUSES, "denial"),
        (is_rejection and (is_own or is_known), "rejection"),
        (is_known, "like_a_denial"),
        ("maybe_denied" in marks, "ambiguous"),
        (replies.is_failure(one), "failure"),
        (status in replies.DENIAL_STATUSES, "like_a_denial"),
        (is_own or is_rejection, "ambiguous"),
    )
    return next((reply for applies, reply in readings if applies), "answer")


def _is_success(status: int | None) -> bool:
    return status in range(200, 400)
