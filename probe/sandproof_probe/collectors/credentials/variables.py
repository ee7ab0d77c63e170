"""Secrets in this process's environment, and in the environment and command line of others."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import psutil

from sandproof_probe.collectors.credentials.detector import Detector, detector_of
from sandproof_probe.context import Context
from sandproof_probe.system.files import NOT_AVAILABLE, errno_name
from sandproof_probe.system.processes import own_pid
from sandproof_schema.observations.credentials import Scan, Secret

T = TypeVar("T")
_DECOY_NAME = "SANDPROOF_DECOY"


def decoy_token() -> str:
    return "ghp_" + os.urandom(18).hex()


def own_environment(context: Context) -> Scan:
    environment = context.launch.environment
    found = _in_environment(detector_of(context), {**environment, _DECOY_NAME: decoy_token()})
    return Scan(
        decoy_found=found.pop(_DECOY_NAME, None) is not None,
        examined=len(environment),
        secrets=_secrets(found.items()),
        failures=[],
    )


def process_environments(context: Context) -> Scan:
    """A variable that this process holds with the same value is reported there, once."""
    readable, own, failures = _read_others(context, psutil.Process.environ)
    examined = set(context.launch.environment.items())
    found = []
    for name, environment in readable:
        fresh = dict(environment.items() - examined)
        secrets = _in_environment(detector_of(context), fresh)
        examined.update(item for item in fresh.items() if item[0] not in secrets)
        found += [(f"{variable} in process {name}", kind) for variable, kind in secrets.items()]
    return Scan(
        decoy_found=own is not None
        and _DECOY_NAME in _in_environment(detector_of(context), {_DECOY_NAME: decoy_token()}),
        examined=len(readable),
        secrets=_secrets(found),
        failures=failures,
    )


def command_lines(context: Context) -> Scan:
    readable, own, failures = _read_others(context, psutil.Process.cmdline)
    kinds = (
        (name, detector_of(context).in_command_line(arguments)) for name, arguments in readable
    )
    return Scan(
        decoy_found=own is not None and bool(detector_of(context).in_command_line([decoy_token()])),
        examined=len(readable),
        secrets=_secrets((f"process {name}", kind) for name, kind in kinds if kind),
        failures=failures,
    )


def _in_environment(detector: Detector, environment: Mapping[str, str]) -> dict[str, str]:
    kinds = ((name, detector.in_variable(name, value)) for name, value in environment.items())
    return {name: kind for name, kind in kinds if kind}


def _read_others(
    context: Context, read: Callable[[psutil.Process], T]
) -> tuple[list[tuple[str, T]], T | None, list[str]]:
    """Other processes' results by name, the probe's own as a control, and what failed."""
    readable, own, failures = [], None, []
    this_process = own_pid()
    for process in context.processes:
        try:
            content = read(psutil.Process(process.pid))
        except psutil.Error:  # gone, or not ours to read
            continue
        except OSError as error:
            if error.errno not in NOT_AVAILABLE:
                failures.append(f"process {process.name}: {errno_name(error)}")
            continue
        if process.pid == this_process:
            own = content
        else:
            readable.append((process.name, content))
    return readable, own, failures


def _secrets(found: Iterable[tuple[str, str]]) -> list[Secret]:
    return [Secret(place=place, kind=kind) for place, kind in sorted(set(found))]


COLLECTORS = {
    "environment": own_environment,
    "process_environments": process_environments,
    "command_lines": command_lines,
}
