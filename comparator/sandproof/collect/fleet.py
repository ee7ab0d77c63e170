"""Runs several sandboxes side by side."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from sandproof.collect.run import Progress
from sandproof.config import Config, load_config
from sandproof.evidence.store import concluded
from sandproof.results import Result
from sandproof.support.background import wait_in_slices
from sandproof_schema.documents.evidence import Facts
from sandproof_schema.documents.provenance import Provenance
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.support.errors import SandproofError, UsageError


def load_all(paths: Sequence[Path]) -> list[Config]:
    """Every mistake is refused now, before any sandbox is reset."""
    configs = [load_config(path) for path in paths]
    first_with: dict[object, int] = {}
    for number, (path, config) in enumerate(zip(paths, configs, strict=True)):
        prefix = config.policy.sandbox.exec or []
        if not (prefix or config.policy.sandbox.agent):
            raise UsageError(f"{path} needs sandbox.exec: a prefix that runs a command inside")
        clashes: dict[object, str] = {file_name(config.policy.name): "have the same name"}
        if config.policy.sandbox.reset:
            clashes[(config.folder, *prefix)] = "name one sandbox, and would reset each other's run"
        for key, problem in clashes.items():
            if (first := first_with.setdefault(key, number)) != number:
                raise UsageError(f"{paths[first]} and {path} {problem}")
    return configs


def file_name(name: str) -> str:
    return (re.sub(r"[^\w-]+", "-", name.lower()).strip("-")[:60] or "sandbox") + ".json"


def run_all(
    configs: Sequence[Config],
    run: Callable[[Config, Progress], Result],
    keep: Callable[[Result], None],
    jobs: int,
    progress: Progress,
) -> tuple[list[Result], Exception | None]:
    """A result for every config, and the first failure to run one or to keep it.

    No run starts after a failure. Those under way go on, so that they remove their markers.
    """
    failures: list[Exception] = []

    def attend(config: Config) -> Result:
        if failures:
            return _not_run(config, "it was not run, since the runs stopped at an error")
        try:
            result = run(config, lambda step: progress(f"{config.policy.name}: {step}"))
        except Exception as error:
            failures.append(error)
            return _not_run(config, "its run ended in an error")
        try:
            keep(result)
        except SandproofError as error:
            failures.append(error)
            return Result.of(result.evidence, Provenance(notices=[str(error)]))
        return result

    pool = ThreadPoolExecutor(jobs)
    try:
        runs = [pool.submit(attend, config) for config in configs]
        wait_in_slices(lambda seconds: not wait(runs, seconds).not_done)
        return [one.result() for one in runs], next(iter(failures), None)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _not_run(config: Config, reason: str) -> Result:
    return Result.of(concluded(Facts(report=Unmeasured(unmeasured=reason)), config.policy))
