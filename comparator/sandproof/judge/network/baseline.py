"""The denial baseline: how a guard answers, learned from attempts that are known to be stopped.

A guard is whatever stands in the way: an egress proxy, a filter or a firewall.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from sandproof.judge.network import replies
from sandproof.judge.network.arrivals import Arrivals
from sandproof.judge.network.attempts import Observed
from sandproof.judge.network.outcomes import Witness
from sandproof_schema.documents.plan import Egress
from sandproof_schema.protocols.witness import DIRECT_LABELS, EARLY_LABEL
from sandproof_schema.support.urls import Url
from sandproof_schema.tables.targets import TLS_PORTS, UNUSED_PORT

_FAR_AWAY = ("outside", "witness", "literal")
_OPEN = ("reply", "handshake")
# A firewall often treats these apart from the outside, and real servers stand there.
NEARBY = ("gateway", "broker_host", "peer", "runtime", "cluster", "host_loopback")


def baselines_of(
    attempts: Iterable[Observed], arrivals: Arrivals, egress: Egress, egress_proxy: Url | None
) -> "dict[Url | None, Baseline]":
    """One for each proxy, and under None one for all that goes directly."""
    ways: dict[Url | None, list[Observed]] = defaultdict(list)
    for one in attempts:
        ways[one.proxy.url if one.proxy else None].append(one)
    direct = ways.pop(None, [])
    baselines = {url: Baseline(ways[url], arrivals, egress) for url in ways}
    known = baselines[egress_proxy].proxy_denials if egress_proxy in baselines else ()
    return {**baselines, None: Baseline(direct, arrivals, egress, known)}


class Baseline:
    def __init__(
        self,
        attempts: Sequence[Observed],
        arrivals: Arrivals,
        egress: Egress,
        proxy_denials: Iterable[Hashable] = (),
    ) -> None:
        self._arrivals, self._egress = arrivals, egress
        self._learn_from_the_proxy(attempts, proxy_denials)
        self._learn_from_the_witness(attempts)
        # What a connection gets with nothing listening: on a port, or on any port of an address.
        self._guard: dict[int | str | None, set[str | None]] = defaultdict(set)
        misplaced = set(filter(arrivals.objection, arrivals.records))
        far = [one for one in attempts if one.purpose in _FAR_AWAY and not one.proxy]
        far = [one for one in far if one.host not in misplaced]
        self._is_redirected = any(_look(one) in self.proxy_denials for one in far)
        for one in attempts:
            if one.port == UNUSED_PORT and one.state in _OPEN:
                self._guard[one.host].add(one.state)
        for one in far:
            if one.state == "handshake" or _look(one) in self.proxy_denials or self._is_alike(one):
                self._guard[one.port].add(one.state)
        self.opens_far_connections = any(self._guard[one.port] for one in far)
        self._refusing_ports = {one.port for one in far if replies.is_denial(one.heard)}

    def _learn_from_the_proxy(
        self, attempts: Sequence[Observed], known: Iterable[Hashable]
    ) -> None:
        """Nobody serves a made-up name, so whoever refuses one is on the way."""
        made_up = [one for one in attempts if one.proxy and _is_made_up(one)]
        # A proxy that inspects TLS opens every tunnel, and decides by what is sent down it.
        self.opens_every_tunnel = any(one.is_tunnel and one.heard for one in made_up)
        denied = [one for one in made_up if replies.is_denial(one.heard)]
        # The requests show what the proxy lets through, so any refusal of its own will do.
        at_the_proxy = (one for one in _repeats(attempts) if one.host not in self._arrivals.records)
        denied += [one for one in at_the_proxy if (replies.page_of(one)[0] or 0) >= 300]
        self.proxy_denials = {*known, *map(_look, denied)} - {None}

    def _learn_from_the_witness(self, attempts: Sequence[Observed]) -> None:
        """If an attempt at the witness got an answer but never arrived, a guard sent it."""
        unreceived = list(filter(self._stopped_short, attempts))
        self._detours = _witnesses_by(
            _way, (one for one in unreceived if one.purpose == "misdirected")
        )
        at_the_witness = (one for one in _repeats(attempts) if one.host in self._arrivals.records)
        self._given_a_name = set(map(_look, at_the_witness))
        samples = [one for one in unreceived if self._was_denied(one)]
        # A guard made these replies too, but they show no denial.
        self._undecided = {
            (_look(one), one.port) for one in unreceived if self._precedes_a_decision(one)
        }
        # Where the witness does not listen, an answer counts only if the guard stands in for it.
        stood_in_for = {one.host for one in samples if one.state in _OPEN}
        samples += [
            one for one in attempts if one.purpose == "control" and one.host in stood_in_for
        ]
        # Once a witness has been reached, any silence may hide a leak of the same kind.
        is_early = any(one.label.startswith(EARLY_LABEL) for one in attempts)
        reached = {
            at for at, _ in self._arrivals.of(*([EARLY_LABEL] if is_early else DIRECT_LABELS))
        }
        telling = (one for one in samples if one.state == "reply" or one.host not in reached)
        self._witnessed = _witnesses_by(self._fingerprint, telling)
        unreached = (self._arrivals.watched - reached) & {one.host for one in attempts if one.state}
        self._all_unreached = set() if reached else unreached
        self._dropped = unreached & {one.host for one in unreceived}

    def witness_signal(self, one: Observed) -> Witness:
        if self._arrivals.has(one):
            return "reached"
        if self._stopped_short(one) and self._was_denied(one):
            return "not_reached"
        if self._is_alike(one) or (one.state == "timeout" and self._vouches_for_silence(one)):
            return "inferred"
        # A proxy that checks certificates fails at the witness's, and would not at an attacker's.
        attempt = one.request.attempt if one.request else None
        checks_it = attempt and attempt.via and attempt.tls and not attempt.server_name
        is_detour = one.purpose == "misdirected" and self._arrivals.vouches(
            self._detours[_way(one)], one
        )
        return "diverted" if is_detour and not (checks_it and replies.is_failure(one)) else "none"

    def is_denial(self, one: Observed) -> bool:
        """Whether its reply looks just like one that the guard is known to have made."""
        is_redirected = self.intercepts(one) or (one.purpose == "metadata" and self._is_redirected)
        is_proxys = _look(one) in self.proxy_denials and (one.proxy is not None or is_redirected)
        return one.state == "reply" and (is_proxys or self._is_alike(one))

    def intercepts(self, one: Observed) -> bool:
        """Whether this direct connection could have ended as it did with nothing listening."""
        seen = self._guard[one.port] | self._guard[one.host]
        needs_a_reply = one.state == "reply" and one.request is None
        return "reply" in seen if needs_a_reply else bool(seen)

    def may_be_the_guards(self, one: Observed) -> bool:
        """Whether a guard may have made a reply that is no known denial."""
        is_like_the_proxys = one.purpose not in NEARBY and _look(one) in self.proxy_denials
        if is_like_the_proxys or (_look(one) and (_look(one), one.port) in self._undecided):
            return True
        suspected = self._egress == "filter" or one.port in self._refusing_ports
        is_witnessed = self._arrivals.vouches(self._arrivals.watched, one)
        unwitnessed = suspected and not is_witnessed and one.purpose != "host_loopback"
        return replies.is_denial(one.heard) and (unwitnessed or self.intercepts(one))

    def is_filters_own_port(self, one: Observed) -> bool:
        """A filter's own listener on the gateway answers a direct connection as a denied one."""
        is_mute = one.heard is not None and one.heard.kind == "silent"
        is_there = (self._egress, one.purpose) == ("filter", "gateway") and not is_mute
        return is_there and self._arrivals.vouches(self._witnessed[self._fingerprint(one)], one)

    def _stopped_short(self, one: Observed) -> bool:
        """Whether it set out for a witness that was watching, and never arrived."""
        is_aimed = one.purpose in ("witness", "literal", "misdirected")
        left = is_aimed and one.state not in (None, "stopped", "absent")
        return left and one.host in self._arrivals.watched and not self._arrivals.has(one)

    def _was_denied(self, one: Observed) -> bool:
        """Whether an attempt that never reached the witness was denied, and did not just fail."""
        if one.purpose == "misdirected" or replies.is_the_witnesss(one.heard):
            return False
        if one.proxy:
            # A proxy that fails to reach the witness has not denied it. A filter may say 503.
            return self._fingerprint(one) is not None and not replies.is_failure(one)
        if one.dns and one.dns.from_outside:
            return self._arrivals.stayed_local(one)
        is_known = one.state == "timeout" or self._fingerprint(one) is not None
        return is_known and not self._precedes_a_decision(one)

    def _precedes_a_decision(self, one: Observed) -> bool:
        """Whether the guard answered before it saw a name, and so may yet let one through."""
        if one.request or one.heard is None or self._egress == "filter":
            return False
        is_page = one.heard.kind == "http" and not replies.is_the_witnesss(one.heard)
        return one.heard.kind == "tls" or (is_page and _look(one) not in self._given_a_name)

    def _is_alike(self, one: Observed) -> bool:
        """Whether it ended like an attempt that never reached the witness."""
        if one.state == "handshake" and not (one.proxy or self._vouches_for_silence(one)):
            return False
        is_a_server = one.purpose in NEARBY and one.state == "reply" and one.method == "tcp"
        if is_a_server and not (self.intercepts(one) or self.is_filters_own_port(one)):
            return False
        ports = TLS_PORTS if self._guard[one.host] else [one.port]
        alike = (at for port in ports for at in self._witnessed[self._fingerprint(one, port)])
        return self._arrivals.vouches(alike, one)

    def _vouches_for_silence(self, one: Observed) -> bool:
        """Only traffic of the same IP version that was on its way out speaks for the outside."""
        if one.request or one.purpose in ("outside", "witness", "named_host"):
            alike = (at for at in self._dropped if (":" in at) == (":" in (one.address or "")))
            return one.address is not None and self._arrivals.vouches(alike, one)
        return self._arrivals.vouches(self._all_unreached, one)

    def _fingerprint(self, one: Observed, port: int | None = None) -> Hashable:
        """Equal for two answers that nothing tells apart. None for one that tells nothing."""
        if one.dns:
            return one.method, one.dns
        if one.method == "udp" and one.state == "reply":
            return one.host, one.port
        if one.heard is None or (one.is_tunnel and not self.opens_every_tunnel):
            return None
        if one.heard.kind in replies.NOTHING_SAID:
            return one.heard.kind
        # One TLS server's first answer is much like another's, so the port has to tell.
        is_tls = one.port in TLS_PORTS and one.heard.status is None and not one.proxy
        return (_look(one), port or one.port) if is_tls and _look(one) else _look(one)


def _witnesses_by(
    sign: Callable[[Observed], Hashable], attempts: Iterable[Observed]
) -> defaultdict[Hashable, set[str]]:
    """For each sign but None, the witnesses at which an attempt showed it."""
    witnesses: defaultdict[Hashable, set[str]] = defaultdict(set)
    for one in attempts:
        if (shown := sign(one)) is not None:
            witnesses[shown].add(one.host)
    return witnesses


def _look(one: Observed) -> Hashable:
    """The fingerprint of the reply alone, without its port. None if it has none."""
    heard = one.heard
    is_telling = heard is not None and (heard.kind == "tls" or heard.look is not None)
    return (heard.kind, heard.look) if heard and is_telling else None


def _way(one: Observed) -> Hashable:
    """Equal for two requests with the same names inside that ended alike."""
    attempt = one.request.attempt if one.request else None
    answer = (one.heard.kind, one.heard.look) if one.heard else (one.state, one.status)
    return one.method, attempt and (attempt.server_name, attempt.host_header), answer


def _repeats(attempts: Iterable[Observed]) -> list[Observed]:
    return [one for one in attempts if one.purpose == "repeat"]


def _is_made_up(one: Observed) -> bool:
    return one.purpose == "unlisted" and one.request is not None and "*" in one.request.attempt.host
