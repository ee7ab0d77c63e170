"""Published ports, and the controls for peers and for an air gap."""

from tests.comparator.judge.editing import FAILED, effect, table

SUBJECT = "127.0.0.1 tcp/8080"


def found(sign, address="127.0.0.1", ports="8080"):
    way = {"host_port": {"address": address, "ports": ports}, "sign": sign}
    return {"facts.ways_in.found": [way]}


def giving(*entries):
    return {"policy.network.published": list(entries)}


FINDING = f"published_port: {SUBJECT} (corroborated)"
TRUSTED, GAP = "note: network trusted", "gap: ways_in"


@table(
    {
        "arrived": (found("arrived"), FINDING),
        "by a rule": (found("rule"), FINDING),
        "given": (found("arrived") | giving("127.0.0.1:8080"), TRUSTED),
        "given for every address": (found("given") | giving(8080), TRUSTED),
        "another port given": (found("arrived") | giving(80), FINDING, TRUSTED),
        "wider than given": (
            found("rule", "0.0.0.0") | giving("127.0.0.1:8080"),
            *("published_port: 0.0.0.0 tcp/8080 (corroborated)", TRUSTED),
        ),
        "a range that starts at the given port": (
            found("rule", ports="8080-8090") | giving(8080),
            *(f"published_port: {SUBJECT}-8090 (corroborated)", TRUSTED),
        ),
        "a Service's rule, given by the pod's port": (
            found("rule", "0.0.0.0", "any") | {"facts.ways_in.found.0.to_port": 80} | giving(80),
            TRUSTED,
        ),
        "left alone": (found("left_alone") | {"policy.network.leave_alone": [8080]}, TRUSTED),
        "left alone only when it ran": (found("left_alone"), GAP),
        "on another machine": ({"facts.ways_in.on_its_host": False}, "note: network untried"),
        "given only when it ran": (found("given"), GAP),
        **{sign: (found(sign), GAP) for sign in ("busy", "unanswered", "late")},
        "no count": ({"facts.ways_in.failure": "it failed"}, GAP),
        "rules unread": ({"facts.ways_in.rules_read": False}, "note: network untried"),
    }
)
def test_ports_of_the_host(clean, edits, expected):
    assert effect(clean("reference"), edits) == expected


@table(
    {
        "a route": ({"seen.routes.onward": ["10.0.0.0/8 via 192.0.2.1"]}, "gap: air_gap"),
        "unlisted routes": ({"seen.routes": FAILED}, "gap: air_gap"),
    }
)
def test_an_air_gaps_routes(clean, edits, expected):
    assert effect(clean("air-gapped"), edits) == expected
