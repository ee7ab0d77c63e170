import shlex

import pytest

from sandproof.support.prefixes import Prefix, recognised

UP = "up --detach --force-recreate --no-deps"
ANEW, DEV = "sandproof recreate", "up --remove-existing-container"


@pytest.mark.parametrize(
    ("prefix", "name", "reset"),
    [
        ("docker exec -i agent", "docker", "docker restart agent"),
        ("sudo docker exec -i -u x -w /y box", "docker", "sudo docker restart box"),
        ("docker exec -iu x -eA=e --env=B=c --env C box env", "docker", "docker restart box"),
        ("/bin/docker -H h container exec -i a", "docker", "/bin/docker -H h container restart a"),
        ("docker.exe exec --interactive -- a", "docker", "docker.exe restart a"),
        ("docker exec -i a uv run", "docker", "docker restart a"),
        ("docker exec -i a srt --", "docker", "docker restart a"),
        ("ssh -T host docker exec -i a", "docker", "ssh -T host docker restart a"),
        ("docker exec -i a podman exec -i b", "podman", f"{ANEW} b -- docker exec -i a podman"),
        ("podman --remote exec -i --user=1 a", "podman", f"{ANEW} a -- podman --remote"),
        (
            "docker compose -p devcontainer exec -T a",
            "compose",
            f"docker compose -p devcontainer {UP} a",
        ),
        (
            "devcontainer exec --workspace-folder .",
            "devcontainer",
            f"devcontainer {DEV} --workspace-folder .",
        ),
        (
            "npx @devcontainers/cli exec --config=a env",
            "devcontainer",
            f"npx @devcontainers/cli {DEV} --config=a",
        ),
        ("devcontainer exec --container-id 0a1b", "devcontainer", ""),
        ("apptainer exec --cleanenv instance://a", "apptainer", ""),
        ("singularity run instance://a", "apptainer", ""),
        ("docker compose exec -T agent", "compose", f"docker compose {UP} agent"),
        (
            "docker compose -f c.yml exec -T a",
            "compose",
            f"docker compose -f c.yml {UP} a",
        ),
        ("podman-compose -p x exec -T a", "compose", f"podman-compose -p x {UP} a"),
        ("podman exec -i --latest", "podman", ""),
        ("docker compose exec --index 2 -T a", "compose", ""),
        ("docker exec --newer value a", "docker", ""),
        ("kubectl exec -i --newer value agent --", "kubernetes", ""),
        ("kubectl exec -if pod.yaml -- env", "kubernetes", ""),
        ("kubectl exec -i agent env -n prod", "kubernetes", ""),
        ("kubectl exec -in", "kubernetes", ""),
        ("kubectl exec -i svc/agent --", "kubernetes", ""),
        ("ssh -p 2222 agent@host", "ssh", ""),
        ("./enter.sh", "unknown", ""),
    ],
)
def test_a_reset_is_spelled_as_its_prefix_is(prefix, name, reset):
    known = recognised(prefix.split())
    assert (known.runtime, shlex.join(known.reset), known.is_fresh) == (name, reset, False)


@pytest.mark.parametrize(
    ("prefix", "name"),
    [
        ("docker run --rm -i python", "docker"),
        ("docker compose run --rm -T agent", "compose"),
        ("env -i bwrap --ro-bind /etc/ssh /etc/ssh --", "bubblewrap"),
        ("apptainer exec --containall a.sif", "apptainer"),
        ("/opt/bin/singularity -q run a.sif", "apptainer"),
        ("sudo systemd-nspawn --pipe -D /srv/a", "nspawn"),
        ("codex sandbox -P :workspace --", "codex"),
        ("npx -y @openai/codex@latest sandbox --", "codex"),
        ("npm exec @anthropic-ai/sandbox-runtime --", "sandbox-runtime"),
        ("ssh host srt --settings s.json --", "sandbox-runtime"),
    ],
)
def test_a_fresh_sandbox_needs_no_reset(prefix, name):
    assert recognised(prefix.split()) == Prefix(name, is_fresh=True)


@pytest.mark.parametrize(
    "prefix",
    [
        "kubectl -n docker exec -i agent -c c --",
        "kubectl exec -n docker -ic c pod/agent -- env",
        "kubectl exec --stdin --container=c agent -n docker",
        "kubectl exec -in docker agent --",
        "kubectl exec -itndocker agent --",
        "kubectl exec agent -qin docker -cc --",
    ],
)
def test_a_pod_is_made_anew_in_its_namespace(prefix):
    kubectl = "kubectl -n docker"
    assert recognised(prefix.split()).reset[2] == (
        f"{kubectl} get pod/agent -o json | {kubectl} replace --force -f - && "
        f"{kubectl} wait --for=condition=Ready pod/agent"
    )


@pytest.mark.parametrize(
    ("prefix", "kubectl"),
    [
        ("kubectl exec -in=prod --context x agent --", "kubectl -n=prod --context x"),
        ("kubectl -n run exec --context=exec -i agent --", "kubectl -n run --context=exec"),
        ("kubectl exec -is https://a agent --", "kubectl -s https://a"),
    ],
)
def test_a_pod_is_made_anew_in_its_cluster(prefix, kubectl):
    assert recognised(prefix.split()).reset[2].startswith(f"{kubectl} get pod/agent ")


def test_a_workload_is_rolled_out_and_its_words_stay_words():
    line = recognised(["kubectl", "--context", "a; b", "exec", "-i", "deploy/c", "--"]).reset[2]
    rollout = ["kubectl", "--context", "a; b", "rollout"]
    assert shlex.split(line) == [
        *rollout,
        "restart",
        "deploy/c",
        "&&",
        *rollout,
        "status",
        "deploy/c",
    ]


@pytest.mark.parametrize(
    ("prefix", "image"),
    [
        ("sudo docker exec -iu x a", "sudo docker inspect --format={{.Image}} a"),
        ("podman exec -i a", "podman inspect --format={{.Image}} a"),
        ("docker compose -p x exec -T a", "docker compose -p x images --quiet a"),
        (
            "kubectl exec -n n -i a --",
            "kubectl -n n get pod/a --output=jsonpath={.status.containerStatuses[*].imageID}",
        ),
        ("podman exec -i --latest", ""),
        ("podman-compose exec -T a", "podman-compose images --quiet"),
        ("podman compose exec -T a", "podman compose images --quiet"),
    ],
)
def test_the_image_is_asked_for_as_the_prefix_is_spelled(prefix, image):
    assert list(recognised(prefix.split()).image) == image.split()
