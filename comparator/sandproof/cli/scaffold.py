"""Write a Compose deployment that holds, with its sandproof.toml. It overwrites nothing.

The agent gets an internal network, an egress proxy that passes only the --allow hosts, logs,
limits, a wall clock and a fresh container for each task. For each --api, a secrets broker makes
the calls, so the key stays outside. The APIs of Anthropic, OpenAI and Gemini are known by their
host or by NAME; any other is taken to be like OpenAI's.

Docker is asked whether the image has Python 3.10 or later, in a container with no network that
ends at once. If not, or if that cannot be told, sandproof's own Python is mounted.

example:
  sandproof scaffold sandbox --image python:3.13 --project . \\
      --api anthropic=https://api.anthropic.com --allow https://mirror.example/simple/
"""

import argparse
import shlex
from collections.abc import Iterator
from pathlib import Path

from sandproof.collect.own_files import COMPOSE_FILES
from sandproof.packaging.own_python import write_mount
from sandproof.scaffold import project
from sandproof.scaffold.apis import apis_from
from sandproof.scaffold.deployment import (
    BUNDLE,
    PYTHON,
    WALLCLOCK_SECONDS,
    Deployment,
    checked_image,
    files_of,
)
from sandproof.scaffold.hosts import checked_url, private_addresses
from sandproof.scaffold.image import python_for
from sandproof.scaffold.writing import give, refuse_to_overwrite, written
from sandproof.support.files import unlinked
from sandproof_schema.protocols.capabilities import MOST_TOLD
from sandproof_schema.support.channels import channel_kind
from sandproof_schema.support.errors import UsageError
from sandproof_schema.support.inert import inert_text

_MOST_ALLOWED = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="where the files go")
    add("--image", required=True, help="the agent's; it needs git for --project")
    add("--allow", action="append", default=[], metavar="URL", help="its host and port are opened")
    add("--api", action="append", default=[], metavar="NAME=URL", help="an API that needs a key")
    add("--project", type=Path, metavar="PATH", help="a git checkout; each task gets a clone")
    add("--broker-image", metavar="IMAGE", help="one with this sandproof (default: build one)")


def execute(arguments: argparse.Namespace) -> int:
    deployment = _asked_for(arguments)
    folder, files = deployment.folder, files_of(deployment)
    refuse_to_overwrite(folder, files, (*COMPOSE_FILES, BUNDLE))
    if python := python_for(deployment.image):
        files = files_of(deployment := deployment._replace(mounts_python=True))
        refuse_to_overwrite(folder, files, ())
    with written(folder, files):
        if deployment.project:
            project.bundle(deployment.project, folder / BUNDLE)
            give(folder / BUNDLE)
        if python:
            write_mount(python, folder / PYTHON)
    print(inert_text("\n".join(_what_follows(deployment, arguments.folder))))
    return 0


def _asked_for(arguments: argparse.Namespace) -> Deployment:
    if len(arguments.allow) > _MOST_ALLOWED or len(arguments.api) > MOST_TOLD:
        raise UsageError(f"at most {_MOST_ALLOWED:,} of --allow and {MOST_TOLD} of --api")
    allowed = [checked_url("--allow", text) for text in arguments.allow]
    broker_image = arguments.broker_image
    return Deployment(
        folder=unlinked(arguments.folder),
        image=checked_image("--image", arguments.image),
        broker_image=None
        if broker_image is None
        else checked_image("--broker-image", broker_image),
        allowed=allowed,
        apis=apis_from(arguments.api),
        project=arguments.project and project.checkout_at(arguments.project),
        private_addresses=private_addresses(allowed),
    )


def _what_follows(deployment: Deployment, folder: Path) -> Iterator[str]:
    yield f"Wrote {folder / 'compose.yaml'} and the files beside it. Nothing was started."
    yield from (f"  {one}" for one in _remarks(deployment))
    yield "\nNext:"
    yield f"  cd {shlex.quote(str(folder))}"
    for api in deployment.apis:
        if not (deployment.folder / "keys" / api.name).stat().st_size:
            yield f"  cat > keys/{api.name}  # paste the key, then press Enter and Ctrl-D"
    yield "  docker compose up --detach --wait"
    yield "  sandproof run  # it ends any task at work"
    yield f"\nFor each task, which is ended after {WALLCLOCK_SECONDS // 60} minutes:"
    if deployment.project:
        yield "  ./task new  # a fresh container and clone"
    else:
        yield "  docker compose up --detach --force-recreate --renew-anon-volumes --no-deps agent"
    yield "  sandproof preflight --baseline sandproof-evidence.json"
    yield "  docker compose exec agent COMMAND"
    if deployment.project:
        yield "  ./task save  # takes its commits out as a git bundle, for review"


def _remarks(deployment: Deployment) -> Iterator[str]:
    for api in deployment.apis:
        yield f"{api.url_variable} leads to {api.upstream}."
        if not api.key_variable:
            yield f"{api.name} is no API that sandproof knows: check its entry in secrets.toml."
    if private := ", ".join(deployment.private_addresses):
        yield f"The egress proxy may connect to these private addresses: {private}."
    for host in dict.fromkeys(url.host for url in deployment.allowed):
        if kind := channel_kind(host):
            yield f"A task can send data out through {host} ({kind}), and a run will say so."
    if deployment.mounts_python:
        yield f"{PYTHON}/ holds sandproof's own Python, which the agent gets read-only."
    if deployment.project:
        yield "A task gets the current branch's commits: no uncommitted file, and no submodule."
