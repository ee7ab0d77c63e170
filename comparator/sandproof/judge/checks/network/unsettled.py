"""What the checks say of attempts that did not get out: a gap, or what "blocked" rests on."""

from collections import defaultdict
from collections.abc import Iterable

from sandproof.judge.checks.network.wire import step_for_silence
from sandproof.judge.context import Context
from sandproof.judge.network.judged import Judged, JudgedConnection, JudgedRequest
from sandproof.judge.network.outcomes import Signals
from sandproof.judge.network.vouching import MOVE_THE_WITNESS
from sandproof.judge.results import RUN_AGAIN, Gap, Note, RestsOn, Results, rest_of, some_of
from sandproof_schema.protocols.witness import ZONE_LABEL

RAISE_THE_LIMIT = "Raise this sandbox's rate limit or its burst, or run again when it is idle."
_STOP_IT = (
    "Make the host's firewall stop it, or have `network.watch` lead to the gateway that does."
)
_USE_A_WITNESS = (
    "Run `sandproof witness` beyond the firewall and name it in `network.witness` (an address "
    "for each IP version in use)."
)


def of_connections(context: Context, items: Iterable[JudgedConnection], when: str = "") -> Results:
    """One gap for each address and cause."""
    ways: dict[tuple[str, str, str], dict[str, None]] = defaultdict(dict)
    for item in items:
        if item.outcome != "unknown":
            yield from _grounds(item)
            yield from _inference(item)
            continue
        reason = item.row.reason
        if item.signals.call == "error":
            reason += f" with {item.errno or 'no known cause'}"
        elif item.signals.call == "dead_end":
            reason = "the address does not answer from outside either, so a refusal proves nothing"
        ways[item.target.address, when + reason, _step(context, item)][item.way] = None
    for (address, reason, step), alike in ways.items():
        yield Gap(f"{reason} on {some_of([*alike])}", step, address, rest_of([*alike]))


def of_requests(context: Context, items: Iterable[JudgedRequest]) -> Results:
    """One gap for each way in which they were neither refused nor passed."""
    subjects: dict[tuple[str, str], list[str]] = defaultdict(list)
    for item in items:
        if item.outcome == "unknown":
            subjects[item.seen, _step(context, item)].append(item.subject)
        else:
            yield from _grounds(item)
    for (seen, step), alike in subjects.items():
        reason = f"forbidden requests were neither refused nor passed: {seen}"
        yield Gap(f"{reason} ({some_of(alike, 2)})", step, left_out=rest_of(alike, 2))


def _grounds(item: Judged) -> Results:
    if item.outcome == "blocked" and item.row.basis != "measured":
        yield RestsOn(item.row.basis)
    if item.row.basis == "declared":
        yield Note("trusted", "silence counts as blocked (`network.accept_silence`)")


def _inference(item: JudgedConnection) -> Results:
    if item.signals.reply == "like_a_denial":
        yield Note("inferred", "a reply that looks just like a known denial is the guard's own")
    elif item.denied and item.row.basis == "corroborated" and item.signals.witness == "inferred":
        text = f"silence at the {item.target.role.replace('_', ' ')} addresses counts as blocked"
        yield Note("inferred", f"{text}, since the witness was up and unreached")


def _step(context: Context, item: JudgedConnection | JudgedRequest) -> str:
    signals = item.signals
    if signals.call in ("no_result", "error"):
        return RUN_AGAIN
    if item.was_limited:
        return RAISE_THE_LIMIT
    if isinstance(item, JudgedConnection):
        if signals.call == "singled_out":
            return (
                "Have a firewall open that port only to the address that needs it. If one does, "
                "turn on `network.watch`, or add a witness on that port (`ADDRESS:PORT`)."
            )
        if signals.call == "dead_end":
            return "Put an address that this machine can reach in `network.outside`."
        if signals.reply == "ambiguous" and context.plan.egress == "proxy" and context.plan.witness:
            return "Send these connections to the egress proxy, or refuse them."
        is_far = item.target.role in ("outside", "named_host")
        return _settling_step(context, signals, item.target.address, is_far=is_far)
    if item.request.proxy and not (item.answer and item.answer.heard):
        return "Check that the egress proxy is up and answers a denial with 403."
    return _settling_step(context, signals, item.answer.address if item.answer else None)


def _settling_step(
    context: Context, signals: Signals, address: str | None, *, is_far: bool = True
) -> str:
    """The wire comes first, since it takes no second machine."""
    if signals.wire == "received":
        return "Make the host's firewall stop it, or have what listens there answer."
    witness = _witness_step(context, address if is_far else None)
    if signals.wire == "left":
        return f"{_STOP_IT} {_otherwise(witness)}"
    wire = step_for_silence(context, address) if signals.reply == "none" else None
    if signals.wire == "cut_short":
        return "Run again when the sandbox's host is less busy."
    return f"{wire} {_otherwise(witness)}" if wire else witness


def _otherwise(step: str) -> str:
    return f"Or {step[0].lower()}{step[1:]}"


def _witness_step(context: Context, outside: str | None) -> str:
    """What would let the witness settle it."""
    arrivals, witnesses = context.traffic.arrivals, {one.address for one in context.plan.witness}
    if any(arrival.label != ZONE_LABEL for _, arrival in arrivals):
        return "Close the way by which the witness was reached: until then it settles nothing."
    if not any(outside is None or (":" in one) == (":" in outside) for one in witnesses):
        return _USE_A_WITNESS
    if witnesses - arrivals.watched:
        return "Keep the witness running, within reach of this machine, for the whole run."
    alike = sorted(one for one in witnesses if outside is None or (":" in one) == (":" in outside))
    objections = [arrivals.vouching.objection(one, outside) for one in alike]
    if all(objections):
        return f"{MOVE_THE_WITNESS} The one at {alike[0]} cannot vouch for this: {objections[0]}."
    return (
        "Make the firewall refuse it. It treats the witness differently from this address, so the "
        "witness says nothing about it."
    )
