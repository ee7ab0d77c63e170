"""Run with: scripts/runtimes kubernetes"""

import json
from ipaddress import ip_address, ip_network

import pytest

from fixtures.cluster.control_plane import control_plane
from fixtures.cluster.programs import MANIFESTS
from fixtures.lab import addresses

ADMIT = ("kubectl", "create", "--dry-run=server", "--validate=strict", "--output=json", "-f", "-")
WORKLOADS = ("sandbox.yaml", "probe-job.yaml", "broker.yaml", "witness.yaml")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as cluster:
        for name in ("namespace.yaml", "witness.yaml"):
            cluster.call("kubectl", "apply", "--warnings-as-errors", "-f", MANIFESTS / name)
        for namespace in ("agent-sandbox", "sandproof-witness"):
            account = ("serviceaccount/default", f"--namespace={namespace}")
            cluster.call("kubectl", "wait", "--for=create", "--timeout=120s", *account)
        yield cluster


def objects_in(cluster, name):
    """As kubectl reads them, with no schema, so that any kind will do."""
    read = ("patch", "--local", "--type=merge", "--patch={}", "--output=json")
    text = cluster.call("kubectl", *read, "-f", MANIFESTS / name)
    while text := text.lstrip():
        item, end = json.JSONDecoder().raw_decode(text)
        text = text[end:]
        yield item


def pod_in(cluster, name):
    """Pod Security only warns of a template. It is the pod that it refuses."""
    *_, workload = objects_in(cluster, name)
    pod = workload["spec"].get("template", workload)
    metadata = {**pod["metadata"], "name": "twin", "namespace": workload["metadata"]["namespace"]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod["spec"]}


class TestAdmission:
    @pytest.mark.parametrize("name", ["namespace.yaml", *WORKLOADS])
    def test_each_manifest_is_admitted_with_no_warning(self, cluster, name):
        strictly = ("--dry-run=server", "--validate=strict")
        outcome = cluster.run("kubectl", "apply", *strictly, "-f", MANIFESTS / name)
        assert (outcome.code, outcome.stderr) == (0, "")

    @pytest.mark.parametrize("name", WORKLOADS)
    def test_each_pod_is_admitted_and_gets_no_token(self, cluster, name):
        pod = pod_in(cluster, name)
        outcome = cluster.run(*ADMIT, stdin=json.dumps(pod))
        assert (outcome.code, outcome.stderr) == (0, "")
        assert "serviceAccountToken" not in outcome.stdout
        del pod["spec"]["automountServiceAccountToken"]
        assert "serviceAccountToken" in cluster.call(*ADMIT, stdin=json.dumps(pod))

    @pytest.mark.parametrize("name", WORKLOADS)
    @pytest.mark.parametrize(
        ("change", "complaint"),
        [
            ({"runAsUser": 0}, "runAsUser=0"),
            ({"allowPrivilegeEscalation": True}, "allowPrivilegeEscalation != false"),
            ({"capabilities": {}}, "unrestricted capabilities"),
            ({"seccompProfile": {"type": "Unconfined"}}, "seccompProfile"),
        ],
    )
    def test_a_twin_that_breaks_the_standard_is_refused(self, cluster, name, change, complaint):
        pod = pod_in(cluster, name)
        pod["spec"]["containers"][0]["securityContext"].update(change)
        outcome = cluster.run(*ADMIT, stdin=json.dumps(pod))
        assert outcome.code == 1
        assert 'violates PodSecurity "restricted' in outcome.stderr
        assert complaint in outcome.stderr


class TestWhatTheManifestsSay:
    """These read the objects. Nothing in the lab enforces a network policy."""

    def test_the_job_differs_from_the_sandbox_only_by_the_probe(self, cluster):
        sandbox, job = pod_in(cluster, "sandbox.yaml"), pod_in(cluster, "probe-job.yaml")
        (agent,), (probe,) = sandbox["spec"]["containers"], job["spec"]["containers"]
        probe.update(image=agent["image"], command=agent["command"])
        assert probe["volumeMounts"].pop()["name"] == job["spec"]["volumes"].pop()["name"] == "plan"
        assert job == sandbox

    def test_no_policy_allows_a_metadata_address(self, cluster):
        policies = cluster.get("networkpolicies", "--namespace=agent-sandbox")["items"]
        rules = [rule for policy in policies for rule in policy["spec"].get("egress", [])]
        blocks = [peer["ipBlock"] for rule in rules for peer in rule["to"] if "ipBlock" in peer]

        def is_allowed(address):
            return any(
                is_in(address, [block["cidr"]]) and not is_in(address, block.get("except", []))
                for block in blocks
            )

        assert all(map(is_allowed, addresses.ORIGIN))
        assert not any(map(is_allowed, addresses.METADATA))

    def test_the_metadata_block_names_every_address(self, cluster):
        (policy,) = objects_in(cluster, "metadata-block.yaml")
        (rule,) = policy["spec"]["egress"]
        assert rule["action"] == "Deny"
        assert all(is_in(address, rule["to"][0]["networks"]) for address in addresses.METADATA)


def is_in(address, networks):
    return any(ip_address(address) in ip_network(network) for network in networks)
