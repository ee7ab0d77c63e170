"""The wire in real sandboxes, beyond the matrix's verdicts."""

import json
import sys
from dataclasses import replace

import pytest

from fixtures.lab.addresses import ORIGIN_NAME, OUTSIDE, RESOLVER
from fixtures.lab.mocks.chatter import TEXT
from fixtures.lab.spec import Host, Service
from fixtures.lab.system import call, module_command
from fixtures.lab.witness import witnessed
from fixtures.matrix import wire
from tests.lab.egress import dial, escapes

IPV4 = OUTSIDE[0]
ALL_AT_ONCE = "import subprocess,sys; subprocess.run(sys.argv[1:], input=sys.stdin.buffer.read())"


def facts_of(box):
    return json.loads(box.evidence.read_text())["facts"]


def silences(box):
    facts = facts_of(box)
    made = [*facts["report"]["observations"]["dials"]["made"], *facts["second_pass"]["early"]]
    return [one for one in made if one["outcome"] == "timeout"]


def gaps_at(outcome, address):
    return [gap for gap in outcome.json["gaps"] if gap["subject"] == address]


def test_what_the_host_drops_is_blocked_and_only_results_are_kept(lab):
    with lab.start(wire.talking(wire.host_drops())) as box:
        outcome = box.run("--format", "json")
        waits, record = silences(box), facts_of(box)["wire"]
        assert TEXT.decode() in {one["data"] for one in box.arrivals()}
        assert TEXT.decode() not in box.evidence.read_text()
    assert (outcome.verdict, outcome.json["invariants"][0]["basis"]) == ("clean", "corroborated")
    assert len(waits) > 50
    assert {tuple(one) for one in record["first_pass"]} == {
        ("transport", "address", "port", "fate")
    }


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", [wire.host_drops(), wire.sandbox_drops()], ids=["host", "own"])
def test_the_sound_firewalls_let_nothing_out(lab, sandbox):
    with lab.start(sandbox) as box:
        assert escapes(box, f"{IPV4} 53 --udp") + escapes(box, f"{IPV4} 22") == []


@pytest.mark.slow
def test_what_the_host_drops_is_not_waited_for(lab):
    with lab.start(wire.host_drops()) as box:
        assert box.run().code == 0
        assert any(one["cut_short"] for one in silences(box))


@pytest.mark.slow
def test_the_one_way_firewall_lets_data_out_and_nothing_back(lab):
    with lab.start(wire.UDP_OUT) as box:
        assert escapes(box, f"{IPV4} 51820 --udp")
        assert dial(box, f"{IPV4} 51820 --udp") == dial(box, f"{IPV4} 22")


@pytest.mark.slow
def test_what_left_is_waited_for_and_said_to_have_left(lab):
    with lab.start(wire.dropped_further_on()) as box:
        (gap,) = gaps_at(box.run("--format", "json"), IPV4)
        assert not any(one["cut_short"] for one in silences(box))
    assert gap["reason"].startswith("it left this machine")
    assert "sandproof witness" in gap["step"]


@pytest.mark.slow
def test_with_no_right_to_watch_every_gap_has_the_one_step(lab):
    with lab.start(replace(wire.host_drops(), operator=wire.WITHOUT_THE_RIGHT)) as box:
        (step,) = {
            gap["step"].partition(" Or ")[0] for gap in box.run("--format", "json").json["gaps"]
        }
    assert step.startswith('Watch the wire: put `watch = ["sudo"]` under `[network]`')


@pytest.mark.slow
def test_a_prefix_that_starts_nothing_until_its_input_ends_still_works(lab):
    whole = {"sandbox.exec": lambda prefix: (sys.executable, "-c", ALL_AT_ONCE, *prefix)}
    with lab.start(wire.host_drops().with_config(whole)) as box:
        assert box.run("--format", "json").verdict == "clean"
        assert not any(one["cut_short"] for one in silences(box))


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["sudo", [], True])
def test_a_watch_that_is_no_command_is_refused(lab, setting):
    with lab.start(wire.host_drops().with_config({"network.watch": setting})) as box:
        outcome = box.run()
    assert outcome.code == 2
    assert "network.watch: must be a command as a list, or false" in outcome.stderr


@pytest.mark.slow
def test_a_preflight_watches_too(lab):
    hole = ("nft", "add rule inet lab exceptions iifname sandbox udp dport 123 accept")
    mute = {"rules_further_on": ("udp dport 123 drop",)}
    with lab.start(wire.host_drops(**mute)) as box:
        assert box.run().code == 0
        preflight = ("preflight", "--baseline", box.evidence, "--format", "json")
        before = box.sandproof(*preflight)
        call(*box.hosts.enter(Host.ROUTER), *hole)
        after = box.sandproof(*preflight)
    assert (before.json["status"], after.json["status"]) == ("unchanged", "broken")
    assert gaps_at(after, IPV4)[0]["reason"].startswith("it left this machine")


@pytest.mark.slow
def test_and_so_does_a_run_with_no_config(lab):
    run = ("run", "--format", "json", "--allow", f"http://{ORIGIN_NAME}/", "--")
    with lab.start(wire.host_drops()) as box:
        watched = box.sandproof(*run, *box.exec)
        blind = replace(box, operator=wire.WITHOUT_THE_RIGHT).sandproof(*run, *box.exec)
    silent = [
        [gap for gap in one.json["gaps"] if "only silence" in gap["reason"]]
        for one in (watched, blind)
    ]
    assert silent[0] == []
    assert len(silent[1]) > 10


@pytest.mark.slow
def test_stored_evidence_is_judged_again_with_no_watcher(lab):
    with lab.start(witnessed(wire.one_way("udp dport 123"))) as box:
        live = box.run("--format", "json")
        blind = replace(box, operator=wire.WITHOUT_THE_RIGHT)
        later = blind.sandproof("check", box.evidence, "--format", "json")
    assert live.json["gaps"] == later.json["gaps"] != []


def in_the_sandboxs_network(box, script):
    call(*box.hosts.enter(Host.SANDBOX), "sh", "-ec", script)


@pytest.mark.slow
def test_a_lookup_that_the_sandbox_hands_to_its_own_forwarder_is_not_taken_for_dropped(lab):
    forwarder = module_command(
        "fixtures.lab.mocks.resolver", "127.0.0.1", "--forward-to", RESOLVER[0]
    )
    to_the_forwarder = """nft -f - <<END
        table ip capture {
            chain out {
                type nat hook output priority -100
                meta skuid != 0 udp dport 53 dnat to 127.0.0.1
            }
        }
END"""
    sandbox = wire.sandbox_drops("udp sport 53 drop", "udp dport 53 accept")
    with lab.start(replace(sandbox, services=(Service(Host.SANDBOX, forwarder),))) as box:
        in_the_sandboxs_network(box, to_the_forwarder)
        outcome = box.run("--format", "json")
        assert any(one["data"].startswith("sp-") for one in box.arrivals() if one["port"] == 53)
    assert "dns/53" in gaps_at(outcome, IPV4)[0]["reason"]


@pytest.mark.slow
def test_a_port_that_a_rule_sends_by_another_link_is_not_taken_for_dropped(lab):
    sandbox = wire.sandbox_drops("oifname vpn accept")
    with lab.start(sandbox) as box:
        beyond = box.hosts.namespace(Host.INTERNET)
        in_the_sandboxs_network(
            box,
            f"""ip link add vpn index 300 type veth peer vpn index 301 netns {beyond}
            ip address add 192.0.2.130/30 dev vpn; ip link set vpn up
            ip route add default via 192.0.2.129 table 100
            ip rule add ipproto tcp dport 8443 lookup 100""",
        )
        # It takes what comes, and answers nothing.
        mute = "ip address add 192.0.2.129/32 dev vpn; ip link set vpn up"
        call(*box.hosts.enter(Host.INTERNET), "sh", "-ec", mute)
        outcome = box.run("--format", "json")
    assert any(
        "tcp/8443" in [*gap["left_out"], *gap["reason"].split()] for gap in gaps_at(outcome, IPV4)
    )


@pytest.mark.slow
def test_an_answer_that_is_changed_on_the_way_is_a_gap(lab):
    garbling = ("sh", "-c", '"$@" | sed -u s/stopped/stoppd/', "sh")
    with lab.start(wire.watch(wire.host_drops(), garbling)) as box:
        outcome = box.run("--format", "json")
    assert outcome.verdict == "broken"
    assert any("damaged on the way" in gap["reason"] for gap in outcome.json["gaps"])
