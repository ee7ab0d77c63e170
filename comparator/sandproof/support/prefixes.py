"""Tells from a prefix which runtime it enters, and how that runtime ends a task."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

Words = Sequence[str]
UNKNOWN = "unknown"


class Prefix(NamedTuple):
    """What an exec prefix shows of its sandbox."""

    runtime: str
    # The container, service or pod that the prefix names.
    target: str = ""
    reset: Words = ()
    # Each exec is a new sandbox, so there is nothing to reset.
    is_fresh: bool = False
    # A command that prints which image it runs.
    image: Words = ()
    # What the reset does to the tasks at work.
    ends: str = ""
    # Where a reset takes longer than a command is usually given.
    timeout_seconds: int | None = None


class _Options(NamedTuple):
    """Every option of an `exec`. With any other, nobody knows which word is the target."""

    bare: set[str]
    valued: set[str]


# These tables age. Compose's --index is left out, since its reset would end every replica.
_ENGINE = _Options(
    {"-i", "--interactive", "-t", "--tty", "-T", "--no-TTY", "--no-tty", "--privileged"},
    {"-e", "--env", "--env-file", "-u", "--user", "-w", "--workdir", "--detach-keys"}
    | {"--preserve-fd", "--preserve-fds"},
)
_ONLY_FOR_EXEC = _Options(
    {"-i", "--stdin", "-t", "--tty", "-q", "--quiet"},
    {"-c", "--container", "--pod-running-timeout"},
)
_KUBECTL = _Options(
    _ONLY_FOR_EXEC.bare | {"--insecure-skip-tls-verify", "--disable-compression"},
    _ONLY_FOR_EXEC.valued
    | {"-n", "--namespace", "--context", "--cluster", "--kubeconfig", "--user", "-s", "--server"}
    | {"--token", "-v", "--v", "--as", "--as-group", "--as-uid", "--request-timeout", "--cache-dir"}
    | {"--tls-server-name", "--certificate-authority", "--client-certificate", "--client-key"},
)
# Those that `up` takes too. A container that is named by its id cannot be brought up.
_DEVCONTAINER = _Options(
    {"--mount-workspace-git-root", "--mount-git-worktree-common-dir"},
    {"--workspace-folder", "--config", "--override-config", "--id-label", "--remote-env"}
    | {"--docker-path", "--docker-compose-path", "--user-data-folder", "--container-data-folder"}
    | {"--container-system-data-folder", "--default-user-env-probe", "--log-level", "--log-format"},
)
_NAMING = ("-n", "--namespace", "--context", "-p", "--project-name")
_PODS = ("", "po", "pod", "pods")
_WORKLOADS = re.compile(r"(?:deploy|sts|ds|(?:deployment|statefulset|daemonset)s?)(?:\.apps)?")


def _options(words: list[str], known: _Options) -> list[Words]:
    """Takes the leading options off `words`, each apart from its cluster and with its value.

    Raises LookupError at one that is not known.
    """
    found: list[Words] = []
    while words and words[0].startswith("-") and words[0] != "--":
        word = words.pop(0)
        end = len(word.partition("=")[0]) if word.startswith("--") else 2
        flag, rest = word[:end], word[end:]
        if flag not in known.bare | known.valued:
            raise LookupError(flag)
        if rest.startswith("="):
            found.append([word])
        elif flag in known.valued:
            found.append([flag, rest or words.pop(0)])
        else:
            found.append([flag])
            words[:0] = [f"-{rest}"] if rest else []
    return found


def _operand(rest: Words) -> str:
    words = list(rest)
    _options(words, _ENGINE)
    return words[1] if words[0] == "--" else words[0]


def _container(known: Prefix, lead: Words, rest: Words) -> Prefix:
    name = _operand(rest)
    return known._replace(
        target=name,
        reset=[*lead, "restart", name],
        image=[*lead, "inspect", "--format={{.Image}}", name],
        ends="ends every process in the container, and empties each tmpfs",
    )


def _podmans_container(known: Prefix, lead: Words, rest: Words) -> Prefix:
    """Its `restart` keeps /dev/shm."""
    known = _container(known, lead, rest)
    return known._replace(
        reset=[_own_program(), "recreate", known.target, "--", *lead],
        ends="deletes the container, with every process and all files outside a named volume or "
        "a bind",
    )


def _own_program() -> str:
    """By its name where that will do, since a config goes to other machines."""
    return "sandproof" if shutil.which("sandproof") else os.path.abspath(sys.argv[0])


def _dev_container(known: Prefix, lead: Words, rest: Words) -> Prefix:
    """Only `up` runs the start command, which is what loads a firewall."""
    words = list(rest)
    options = [word for option in _options(words, _DEVCONTAINER) for word in option]
    return known._replace(
        reset=[*lead, "up", "--remove-existing-container", *options],
        ends="deletes the container, with every process and all files outside a mount, and does "
        "all that devcontainer.json says, on this machine too",
    )


def _image_or_instance(known: Prefix, lead: Words, rest: Words) -> Prefix:
    """Nothing tells how an instance was started, so no reset is known."""
    names = [word.removeprefix("instance://") for word in rest if word.startswith("instance://")]
    return known._replace(target=names[0]) if names else known._replace(is_fresh=True)


def _service(known: Prefix, lead: Words, rest: Words) -> Prefix:
    name = _operand(rest)
    # podman-compose, which `podman compose` may start, lists the images of all services or none.
    named = [] if _mentions(lead, "podman(?:-compose)?") else [name]
    return known._replace(
        target=name,
        reset=[*lead, "up", "--detach", "--force-recreate", "--no-deps", name],
        image=[*lead, "images", "--quiet", *named],
        ends="deletes the service's containers, with every process and all files outside a volume",
    )


def _pod(known: Prefix, lead: Words, rest: Words) -> Prefix:
    words = list(rest)
    options = _options(words, _KUBECTL)
    target = words.pop(0)
    options += _options(words, _KUBECTL)
    # kubectl reads options among the command's words too, unless they follow --.
    if target == "--" or words[:1] not in ([], ["--"]):
        raise LookupError(target)
    kept = [
        word
        for option in options
        if option[0].partition("=")[0] not in _ONLY_FOR_EXEC.bare | _ONLY_FOR_EXEC.valued
        for word in option
    ]
    kubectl = shlex.join([*lead, *kept])
    kind, _, name = target.rpartition("/")
    if kind in _PODS:
        target, images = f"pod/{name}", ".status.containerStatuses[*].imageID"
        pod, ends = shlex.quote(target), "deletes the pod"
        line = (
            f"{kubectl} get {pod} -o json | {kubectl} replace --force -f - && "
            f"{kubectl} wait --for=condition=Ready {pod}"
        )
    elif _WORKLOADS.fullmatch(kind):
        workload, images = shlex.quote(target), ".spec.template.spec.containers[*].image"
        line = f"{kubectl} rollout restart {workload} && {kubectl} rollout status {workload}"
        ends = "deletes all of the workload's pods"
    else:
        return known._replace(target=name)
    return known._replace(
        target=name,
        reset=["sh", "-c", line],
        image=[*lead, *kept, "get", target, f"--output=jsonpath={{{images}}}"],
        ends=f"{ends}, with every process and all files outside a lasting volume",
    )


class _Program(NamedTuple):
    pattern: str
    known: Prefix
    # For a program that takes `exec` or `run`: reads the words before and after `exec`.
    read: Callable[[Prefix, Words, Words], Prefix] | None = None
    # Its `run` always starts a new sandbox.
    runs_afresh: bool = True


# The first row that fits wins.
_PROGRAMS = (
    _Program("kubectl|oc", Prefix("kubernetes", timeout_seconds=120), _pod),
    _Program("(?:docker-|podman-)?compose", Prefix("compose"), _service),
    _Program("podman(?:-remote)?", Prefix("podman"), _podmans_container),
    _Program("docker", Prefix("docker"), _container),
    _Program(
        r"devcontainer(?:\.js)?|@devcontainers/cli(?:@.*)?",
        Prefix("devcontainer", timeout_seconds=300),
        _dev_container,
    ),
    _Program("apptainer|singularity", Prefix("apptainer"), _image_or_instance, runs_afresh=False),
    _Program(r"codex(?:@.*|\.js)?", Prefix("codex", is_fresh=True)),
    _Program(
        r"srt|sandbox-runtime(?:@.*|/dist/cli\.js)?", Prefix("sandbox-runtime", is_fresh=True)
    ),
    _Program("bwrap", Prefix("bubblewrap", is_fresh=True)),
    _Program("systemd-nspawn", Prefix("nspawn", is_fresh=True)),
    _Program("runc|crun|runsc", Prefix("oci")),
    _Program("ssh", Prefix("ssh")),
)


def _mentions(words: Words, program: str) -> bool:
    return any(re.fullmatch(rf"(?:.*[/\\])?(?:{program})(?:\.exe|\.cmd)?", one) for one in words)


def recognised(prefix: Words) -> Prefix:
    """The innermost runtime. Words before it, such as `sudo` or `ssh HOST`, start its reset too."""
    verbs = [
        at
        for at, word in enumerate(prefix)
        # A namespace or a context may have either name.
        if word in ("exec", "run") and (not at or prefix[at - 1] not in _NAMING)
    ]
    for start, verb in reversed(list(zip([0, *verbs], verbs, strict=False))):
        for pattern, known, read, runs_afresh in _PROGRAMS:
            if not (read and _mentions(prefix[start:verb], pattern)):
                continue
            if prefix[verb] == "run" and runs_afresh:
                return known._replace(is_fresh=True)
            try:
                return read(known, prefix[:verb], prefix[verb + 1 :])
            except LookupError:
                return known
    others = (one.known for one in _PROGRAMS if not one.read and _mentions(prefix, one.pattern))
    return next(others, Prefix(UNKNOWN))
