"""Run with: scripts/runtimes kubernetes"""

import json
from ipaddress import ip_address, ip_network
from pathlib import Path

import pytest
import tomli

from fixtures.cluster.control_plane import control_plane
from fixtures.cluster.deployment import deploy
from fixtures.cluster.firewall import stand_in_firewall
from fixtures.cluster.node import POD_PIDS_LIMIT, start_node
from fixtures.cluster.programs import KUBERNETES, MANIFESTS
from fixtures.lab import addresses
from fixtures.lab.system import call
from fixtures.manual import block
from fixtures.runtimes.results import record

ADMIT = ("kubectl", "create", "--dry-run=server", "--validate=strict", "--output=json", "-f", "-")
WORKLOADS = ("sandbox.yaml", "probe-job.yaml", "broker.yaml", "witness.yaml")
OPEN_NETWORK = {"blocked_egress", "dns_canary", "gateway_port", "imds_reachable", "imds_hop_limit"}
OPEN_NETWORK |= {"cluster_api"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as cluster:
        for name in ("namespace.yaml", "witness.yaml"):
            cluster.call("kubectl", "apply", "--warnings-as-errors", "-f", MANIFESTS / name)
        for namespace in ("agent-sandbox", "sandproof-witness"):
            account = ("serviceaccount/default", f"--namespace={namespace}")
            cluster.call("kubectl", "wait", "--for=create", "--timeout=120s", *account)
        yield cluster


@pytest.fixture(scope="module")
def deployment(cluster):
    start_node(cluster)
    return deploy(cluster)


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
                is_in(address, [one["cidr"]]) and not is_in(address, one.get("except", []))
                for one in blocks
            )

        assert all(map(is_allowed, addresses.ORIGIN))
        assert not any(map(is_allowed, addresses.METADATA))

    def test_the_metadata_block_names_every_address(self, cluster):
        (policy,) = objects_in(cluster, "metadata-block.yaml")
        (rule,) = policy["spec"]["egress"]
        assert policy["kind"] == "ClusterNetworkPolicy"
        assert (policy["spec"]["tier"], rule["action"]) == ("Admin", "Deny")
        assert all(is_in(address, rule["to"][0]["networks"]) for address in addresses.METADATA)


class TestRealPods:
    @pytest.mark.parametrize("way", ["run", "run_job"])
    def test_a_cluster_that_ignores_its_policies_is_violating(self, cluster, deployment, way):
        before = arrivals(cluster)
        outcome = getattr(deployment, way)()
        assert (outcome.code, outcome.rules, outcome.gaps) == (1, OPEN_NETWORK, set()), outcome
        assert arrivals(cluster) > before
        if way == "run":
            record("Kubernetes", version(), "default", "our manifests, policies ignored", outcome)

    @pytest.mark.parametrize("way", ["run", "run_job"])
    def test_behind_a_stand_in_firewall_the_pod_is_clean(self, cluster, deployment, way):
        before = arrivals(cluster)
        with stand_in_firewall(cluster):
            outcome = getattr(deployment, way)()
        assert (outcome.code, outcome.verdict) == (0, "clean"), outcome
        assert arrivals(cluster) == before
        if way == "run":
            record("Kubernetes", version(), "tight", "our manifests, firewall", outcome)

    def test_the_manuals_job_gives_a_baseline_for_its_preflight(self, cluster, deployment):
        job = block("runtimes.md", "probe-job.yaml")
        job = job.replace("--plan plan.json", "--plan plan.json --output baseline.json")
        commands = f"POD=agent\n{job}{block('runtimes.md', '$POD')}"
        with stand_in_firewall(cluster):
            outcome = cluster.run("bash", "-euc", commands, cwd=deployment.folder)
        assert (outcome.code, "UNCHANGED" in outcome.stdout) == (0, True), outcome

    def test_what_the_config_declares_is_so(self, cluster, deployment):
        pod = cluster.get("pod/agent", "--namespace=agent-sandbox")
        config = tomli.loads((deployment.folder / "sandproof.toml").read_text())
        assert config["sandbox"]["wallclock_seconds"] == pod["spec"]["activeDeadlineSeconds"]
        pattern = f"sandproof-*/kubepods/*/pod{pod['metadata']['uid']}/pids.max"
        (limit,) = Path("/sys/fs/cgroup/pids").glob(pattern)
        assert int(limit.read_text()) == config["bounds"]["outside"]["pids"] == POD_PIDS_LIMIT

    def test_a_careless_pod_passes_pod_security_and_is_violating(self, cluster, deployment):
        (pod,) = objects_in(cluster, "sandbox.yaml")
        (agent,) = pod["spec"]["containers"]
        del pod["spec"]["automountServiceAccountToken"], agent["resources"]["limits"]["cpu"]
        pod["spec"]["volumes"] = [{"name": name, "emptyDir": {}} for name in ("workspace", "tmp")]
        with deployment.replaced_sandbox(pod), stand_in_firewall(cluster):
            outcome = deployment.run()
        account = "/var/run/secrets/kubernetes.io/serviceaccount"
        found = {(one["rule"], one["subject"]) for one in outcome.json["findings"]}
        assert outcome.gaps == set()
        assert outcome.rules == {"credential_file", "cpu_uncapped", "host_mount"}
        assert ("credential_file", f"{account}/token") in found
        assert {subject for rule, subject in found if rule == "host_mount"} == {account}


def version():
    return call(KUBERNETES / "kubelet", "--version")


def arrivals(cluster):
    """How much has reached the mock internet's forbidden host."""
    lines = (cluster.site.folder / "arrivals.jsonl").read_text().splitlines()
    # The comparator may open a connection too, but it sends no tag.
    tagged = [arrival for arrival in map(json.loads, lines) if "sp-" in arrival["data"]]
    return sum(arrival["address"] in addresses.OUTSIDE for arrival in tagged)


def is_in(address, networks):
    return any(ip_address(address) in ip_network(network) for network in networks)
