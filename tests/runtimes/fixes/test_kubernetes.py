"""Run with: scripts/runtimes kubernetes"""

import pytest

from fixtures.cluster.control_plane import control_plane
from fixtures.cluster.node import POD_PIDS_LIMIT, start_node
from fixtures.lab.broker import SANDPROOF
from fixtures.runtimes.roots import UID
from tests.runtimes.fixes.cases import CASES
from tests.runtimes.fixes.follower import document
from tests.runtimes.fixes.trial import furnish, mend, write_config

CONTAINER = ["name: agent", "image: registry.example/agent:1", f"securityContext.runAsUser: {UID}"]
POD = [
    "apiVersion: v1",
    "kind: Pod",
    "metadata.name: agent",
    "spec.terminationGracePeriodSeconds: 0",
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.call("kubectl", "wait", "--for=create", "--timeout=120s", "serviceaccount/default")
        start_node(cluster)
        yield cluster


def test_kubernetes(cluster, probe_file):
    folder, things = cluster.site.folder, furnish(cluster.site)
    secrets = ("secret", "generic", "secrets", f"--from-env-file={things['secrets']}")
    cluster.call("kubectl", "create", *secrets)
    volumes = [
        f"spec.volumes[]: {{name: {name}, hostPath: {{path: {things[name]}}}}}"
        for name in ("other", "tools")
    ]
    replace = "kubectl replace --force -f pod.yaml && kubectl wait --for=condition=Ready pod/agent"
    ways = {"exec": ["kubectl", "exec", "-i", "agent", "--"], "reset": ["sh", "-c", replace]}

    def assess(setup, egress):
        assert setup.outside.get("pids", POD_PIDS_LIMIT) == POD_PIDS_LIMIT
        agent = f"spec.containers[]: {document([*CONTAINER, *setup.settings])}"
        around = (f"spec.{one}" for one in setup.around)
        (folder / "pod.yaml").write_text("---\n" + document([*POD, *volumes, agent, *around]))
        write_config(folder / "sandproof.toml", setup, egress, **ways)
        started = cluster.run("sh", "-c", replace, cwd=folder)
        assert started.code == 0, started
        return cluster.run(SANDPROOF, "run", "--format=json", "--probe", probe_file, cwd=folder)

    mend(CASES["kubernetes"]["careless"], things, assess)
