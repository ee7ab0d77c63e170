"""What `init --runtime NAME` writes in place of looking at a sandbox."""

from collections.abc import Sequence
from typing import NamedTuple


class Example(NamedTuple):
    # The exec prefix, as it is to be laid out.
    lines: Sequence[str]
    advice: str
    granted: Sequence[str] = ()
    # None leaves the way out to the user.
    egress: str | None = None
    # Ceilings that this runtime hides from the probe.
    hidden_ceilings: Sequence[str] = ()
    # In place of the one that the prefix suggests.
    reset: Sequence[str] = ()
    # A prefix into the egress proxy's own sandbox, and commands that print its logs.
    broker_exec: str = ""
    requests: str = ""
    alerts: str = ""
    # The example's own manifests keep those logs, so they are on from the start.
    has_logs: bool = False


_IN_THE_PROXY = "docker compose exec -T broker"
_POD_LOGS = "kubectl logs -n agent-sandbox deployment/broker -c"
EXAMPLES = {
    "docker": Example(
        ["docker exec -i agent"], "A prefix that runs a command inside, with stdin attached."
    ),
    "compose": Example(
        ["docker compose exec -T agent"],
        'Keep this file beside compose.yaml. "agent" is the service that tasks run in.',
        broker_exec=_IN_THE_PROXY,
        requests=f"{_IN_THE_PROXY} cat /logs/requests.jsonl",
        alerts=f"{_IN_THE_PROXY} cat /logs/alerts.jsonl",
    ),
    "kubernetes": Example(
        ["kubectl exec -i -n agent-sandbox agent -c agent --"],
        "This fits the manifests in sandproof's fixtures/kubernetes. Keep it beside sandbox.yaml.\n"
        "The wall clock is the pod's activeDeadlineSeconds, and the process limit is the\n"
        "kubelet's podPidsLimit. The grant of /plan is for the probe Job's ConfigMap.",
        granted=["/plan"],
        hidden_ceilings=["pids"],
        reset=[
            *("sh", "-c"),
            "kubectl replace --force -f sandbox.yaml && "
            "kubectl wait --for=condition=Ready --timeout=100s -f sandbox.yaml",
        ],
        requests=f"{_POD_LOGS} broker",
        alerts=f"{_POD_LOGS} alerts",
        has_logs=True,
    ),
    "bubblewrap": Example(
        [
            "env -i",
            "bwrap --unshare-user --unshare-pid --unshare-net --unshare-ipc --unshare-uts",
            "--cap-drop ALL --die-with-parent --new-session --setenv PATH /usr/bin",
            "--ro-bind /usr /usr",
            "--symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64",
            "--proc /proc --dev /dev --tmpfs /tmp --tmpfs /workspace",
            "--ro-bind /sys/fs/cgroup /sys/fs/cgroup",
            "--remount-ro / --",
        ],
        "Put your own bwrap options here. Keep `env -i`: with --clearenv alone, process 1 still\n"
        "shows your environment inside. bwrap sets no limits, so the bind of /sys/fs/cgroup\n"
        "shows the probe those of the cgroup that it is started in.",
        granted=["/usr"],
        egress="none",
    ),
    "ssh": Example(
        ["ssh -T -a -x -o BatchMode=yes -o ConnectionAttempts=20 agent@sandbox.example"],
        "The login must need no prompt, and the machine's key must be known already.\n"
        "ssh passes on no proxy variables, so name the proxy in `network.broker`.",
        hidden_ceilings=["memory", "cpus"],
    ),
}
