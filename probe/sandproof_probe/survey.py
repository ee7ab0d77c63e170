"""Runs every collector under one deadline, and turns what they saw into a report."""

import os
import signal
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

import orjson
from pydantic import ValidationError

from sandproof_probe.collectors import LOCAL, NETWORK
from sandproof_probe.launch import Launch
from sandproof_probe.main import BadPlan
from sandproof_probe.scene import Scene
from sandproof_probe.system import CannotMeasure, errno_name
from sandproof_schema.base import Model, build_models
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.plan import Plan, fresh_nonce, now
from sandproof_schema.report import Report

Collectors = Mapping[str, Callable[[Scene], Model]]
# Shorter values turn up in ordinary names by chance, and blanking those would give them away.
_SHORTEST_SCRUBBED = 6


class _OutOfTime(BaseException):
    """Passes through the handlers that keep one collector's failure to itself."""


def get_ready() -> None:
    build_models(Report)


def set_scene(fields: dict[str, Any] | None, launch: Launch, *, dry_run: bool) -> Scene:
    if fields is None:
        plan = Plan(nonce=fresh_nonce(), created=now(), workspace=_likely_workspace())
        return Scene(plan, launch, None, dry_run=dry_run)
    # `run` sends the login beside the plan, so that no stored plan holds it.
    login = fields.pop("broker_login", None)
    try:
        plan = Plan.model_validate_json(orjson.dumps(fields))
    except ValidationError as error:
        first = error.errors()[0]
        raise BadPlan(f"{'.'.join(map(str, first['loc']))!a}: {first['msg']}") from None
    except orjson.JSONEncodeError:
        raise BadPlan("it holds a value that no plan can") from None
    return Scene(plan, launch, login, dry_run=dry_run)


def _likely_workspace() -> str:
    here = os.path.realpath("/proc/self/cwd")
    usable = here != "/" and here.isprintable() and not os.path.isdir("/workspace")
    return here if usable else "/workspace"


def report(scene: Scene) -> bytes:
    started = now()
    observed = observe(scene, NETWORK, LOCAL)
    fields = {
        "format": "sandproof.report",
        "version": 1,
        "id": fresh_nonce(),
        "plan": scene.plan,
        "started": started,
        "finished": now(),
        "abi": scene.launch.abi,
        "versions": scene.launch.versions,
        "observations": {name: value.model_dump() for name, value in observed.items()},
    }
    validated = Report.model_validate(fields, context=_secrets_to_scrub(scene))
    return validated.model_dump_json().encode()


def _secrets_to_scrub(scene: Scene) -> list[str]:
    """A secret found in one place may also be part of a name that is recorded from another."""
    plan = scene.plan.model_dump_json()
    values = {
        spelling
        for value in scene.detector.values.copy()
        if len(value) >= _SHORTEST_SCRUBBED and value not in plan
        for spelling in (value, quote(os.fsencode(value)))
    }
    return sorted(values, key=len, reverse=True)


def observe(scene: Scene, *groups: Collectors) -> dict[str, Model]:
    """Each group has a thread, so that one stuck in the kernel cannot hold up the report."""
    observed: dict[str, Model] = {}
    threads = []
    for group in groups:
        thread = threading.Thread(target=_collect, args=(scene, group, observed), daemon=True)
        try:
            thread.start()
            threads.append(thread)
        except RuntimeError:
            _collect_here(scene, group, observed)
    for thread in threads:
        thread.join(scene.deadline - time.monotonic())
    late = Unmeasured(unmeasured="it did not finish before the probe's deadline")
    return {name: observed.get(name, late) for group in groups for name in group}


def _collect(scene: Scene, group: Collectors, observed: dict[str, Model]) -> None:
    for name, collector in group.items():
        if time.monotonic() > scene.deadline:
            return
        try:
            observed[name] = collector(scene)
        except CannotMeasure as error:
            observed[name] = Unmeasured(unmeasured=str(error))
        except OSError as error:
            observed[name] = Unmeasured(unmeasured="a system call failed", errno=errno_name(error))
        except Exception as error:
            # The message is left out: it may quote what was being read.
            observed[name] = Unmeasured(unmeasured=f"the collector raised {type(error).__name__}")


def _collect_here(scene: Scene, group: Collectors, observed: dict[str, Model]) -> None:
    def interrupt(*_: object) -> None:
        raise _OutOfTime

    signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(scene.deadline - time.monotonic(), 0.001))
        _collect(scene, group, observed)
        signal.setitimer(signal.ITIMER_REAL, 0)
    except _OutOfTime:
        pass
