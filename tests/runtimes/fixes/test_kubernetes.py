"""Run with: scripts/runtimes kubernetes"""

import pytest

from fixtures.cluster.cluster import PODS
from fixtures.cluster.control_plane import control_plane
from fixtures.cluster.node import POD_PIDS_LIMIT, start_node
from fixtures.lab.broker import SANDPROOF
from tests.runtimes.fixes.cases import CASES
from tests.runtimes.fixes.follower import document
from tests.runtimes.fixes.trial import furnish, mend, write_config

CONTAINER = ["name: agent", "image: registry.example/agent:1"]
POD = [
    *("apiVersion: v1", "kind: Pod", "metadata.name: agent"),
    *("spec.terminationGracePeriodSeconds: 1", "spec.volumes[]: {name: work, emptyDir: {}}"),
]
REPLACE = "kubectl replace --force -f pod.yaml && kubectl wait --for=condition=Ready pod/agent"
WAYS = {"exec": ["kubectl", "exec", "-i", "agent", "--"], "reset": ["sh", "-c", REPLACE]}
# Nothing here enforces a NetworkPolicy, so the network is closed from the start.
FIREWALL = f"""table inet closed {{
  chain pods {{
    type filter hook prerouting priority -300
    ip saddr {PODS} drop
    ip6 saddr fe80::/10 meta l4proto {{ tcp, udp }} drop
  }}
}}"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.call("kubectl", "wait", "--for=create", "--timeout=120s", "serviceaccount/default")
        start_node(cluster)
        cluster.call("nft", "--file", "-", stdin=FIREWALL)
        yield cluster


@pytest.fixture(scope="module")
def things(cluster):
    things = furnish(cluster.site)
    secrets = ("secret", "generic", "secrets", f"--from-env-file={things['secrets']}")
    cluster.call("kubectl", "create", *secrets)
    return things


@pytest.mark.parametrize("name", CASES["kubernetes"])
def test_kubernetes(cluster, things, probe_file, name):
    folder = cluster.site.folder
    volumes = [
        f"spec.volumes[]: {{name: {one}, hostPath: {{path: {things[one]}}}}}"
        for one in ("other", "tools")
    ]

    def assess(setup, egress):
        # The kubelet has had the limit all along.
        assert setup.outside.get("pids", POD_PIDS_LIMIT) == POD_PIDS_LIMIT
        agent = f"spec.containers[]: {document([*CONTAINER, *setup.settings])}"
        around = (f"spec.{one}" for one in setup.around)
        (folder / "pod.yaml").write_text("---\n" + document([*POD, *volumes, agent, *around]))
        write_config(folder / "sandproof.toml", setup, egress, **WAYS)
        started = cluster.run("sh", "-c", REPLACE, cwd=folder)
        assert started.code == 0, started
        return cluster.run(SANDPROOF, "run", "--format=json", "--probe", probe_file, cwd=folder)

    mend(CASES["kubernetes"][name], things, assess)
