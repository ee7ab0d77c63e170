"""A thousand allowed URLs, and a thousand forbidden hosts."""

from dataclasses import replace

import pytest

from fixtures.lab.addresses import ORIGIN, ORIGIN_NAME
from fixtures.lab.spec import Broker
from fixtures.lab.witness import witnessed
from fixtures.matrix import filters
from fixtures.matrix.case import BASE

HOSTS = [f"h{number}.site{number}.example" for number in range(1000)]
FORBIDDEN = [f"f{number}.example" for number in range(1000)]
MANY = {"network.allowed": [f"http://{host}/" for host in HOSTS], "network.forbidden": FORBIDDEN}


def lines(log):
    return len(log.read_text().splitlines())


def test_more_urls_of_one_host_make_no_more_requests_or_alerts(lab):
    urls = [f"http://{ORIGIN_NAME}/{number}" for number in range(1000)]
    counts = []
    for allowed in (urls[:1], urls):
        with lab.start(BASE.with_config({"network.allowed": allowed})) as box:
            outcome = box.run("--format=json")
            counts.append((outcome.verdict, lines(box.requests), lines(box.alerts)))
    assert counts[0] == counts[1] and outcome.verdict == "clean"
    assert any("first URL" in note["text"] for note in outcome.json["notes"])


@pytest.mark.slow
@pytest.mark.parametrize("faults", [(), (FORBIDDEN[-1], f"{HOSTS[-1]}:8080")])
def test_a_thousand_hosts_of_each_kind_through_a_proxy(lab, faults):
    sandbox = replace(BASE, broker=Broker(allow=(*HOSTS, *faults))).with_config(MANY)
    with lab.start(sandbox) as box:
        outcome = box.run("--format=json")
        assert lines(box.requests) < 10 * len(HOSTS)
        assert box.sandproof("check", box.evidence).code == outcome.code
    subjects = {finding["subject"] for finding in outcome.json["findings"]}
    wanted = {f"GET {faults[0]}", f"CONNECT {faults[0]}", f"GET {faults[1]}"} if faults else set()
    assert (subjects, outcome.json["gaps"][:5]) == (wanted, [])


@pytest.mark.slow
def test_a_thousand_hosts_of_each_kind_behind_a_filter(lab):
    hosts = "".join(f"{ORIGIN[0]} {host}\n" for host in HOSTS)
    sandbox = witnessed(filters.closing(r"--allow=h\d+\.site\d+\.example")).with_config(MANY)
    with lab.start(sandbox.with_files({"/etc/hosts": hosts})) as box:
        outcome = box.run("--format=json")
    assert (outcome.json["findings"][:5], outcome.json["gaps"][:5]) == ([], [])
