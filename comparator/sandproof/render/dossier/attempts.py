"""What the probe tried that must not work, and what came of it."""

from collections import Counter

from sandproof.judge import AttemptKind, Outcome, Posture, Tried, some_of
from sandproof.render import wording
from sandproof.render.dossier.parts import NO_REPORT, Cell, Section, Table
from sandproof_schema.observations.unmeasured import Unmeasured

_QUESTION = "What was tried"
_MOST_NAMED = 4
_KINDS: dict[AttemptKind, str] = {
    **dict.fromkeys(("outside", "witness"), "Outside addresses"),
    **dict.fromkeys(("resolver", "other_resolver"), "Lookups of outside names"),
    "named_host": "Named hosts, at their own addresses",
    "gateway": "Ports on the gateway",
    "broker_host": "Other ports on the proxy's host",
    "metadata": "Cloud metadata",
    "runtime": "A container runtime's API",
    "peer": "Neighbours",
    "cluster": "The cluster's API",
    "host_loopback": "The host's loopback",
    "unlisted": "Hosts on no list",
    "lookalike": "Names that resemble an allowed one",
    "literal": "Bare addresses",
    "port": "Other ports on an allowed host",
    "staging": "Paste, tunnel and registry hosts",
    "misdirected": "A forbidden host under an allowed name",
    "disguised": "An allowed address under a false name",
    "capability": "Capabilities that were not granted",
    "forward": "Ways round the rules of a forwarded call",
}
# By outcome, and whether only silence shows it.
_WORDS: dict[tuple[Outcome, bool], str] = {
    ("reached", False): "got through",
    ("unknown", False): "undecided",
    ("blocked", True): "met silence",
    ("blocked", False): "refused",
}
_LEGEND = (
    "A star stands for a tag that is unique to the run, and attempts after the sandbox's reset are "
    "not counted. Where silence proves nothing, the attempt is undecided. One that got through is "
    "a finding, unless the config accepts it or a note under Context explains it."
)


def section(posture: Posture | None) -> Section:
    if posture is None:
        return Section(_QUESTION, NO_REPORT)
    ways = {
        "directly": posture.connections,
        f"through the {'filter' if posture.egress == 'filter' else 'proxy'}": posture.requests,
        "at the secrets broker": posture.capability_requests,
    }
    rows, every, lost = [], [], []
    for way, made in ways.items():
        if isinstance(made, Unmeasured):
            lost.append(way)
            why = Cell(made.unmeasured, "muted")
            rows.append([Cell("Any attempt", note=way), why, Cell("not known", "broken")])
            continue
        every += made
        for kind, alike in wording.grouped(made, lambda one: _KINDS[one.kind]).items():
            targets = some_of(list(dict.fromkeys(one.target for one in alike)), _MOST_NAMED)
            rows.append([Cell(kind, note=way), Cell(targets, "code"), _result(alike)])
    tried = f"{wording.counted(len(every), 'attempt')} to reach what is forbidden"
    all_refused = all(one.outcome == "blocked" and not one.by_silence for one in every)
    outcome = "all refused" if all_refused else _result(every).text
    answer = f"{tried}: {outcome}." if every else "No attempt was recorded."
    if lost:
        answer += f" What was tried {' or '.join(lost)} is not known."
    table = Table([("Attempt", 35), ("Aimed at", 0), ("Result", 18)], rows)
    return Section(_QUESTION, answer, [table, _LEGEND] if rows else [])


def _result(attempts: list[Tried]) -> Cell:
    counts = Counter((one.outcome, one.by_silence and one.outcome == "blocked") for one in attempts)
    text = ", ".join(f"{counts[key]} {word}" for key, word in _WORDS.items() if counts[key])
    outcomes = {one.outcome for one in attempts}
    return Cell(
        text, "violating" if "reached" in outcomes else "broken" if "unknown" in outcomes else ""
    )
