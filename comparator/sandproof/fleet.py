"""Runs several sandboxes side by side."""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sandproof import gathering
from sandproof.config import Config, load_config
from sandproof.outcomes import Result
from sandproof_schema.errors import UsageError


def load_all(paths: Sequence[Path]) -> list[Config]:
    """Every mistake is refused now, before any sandbox is reset."""
    configs = [load_config(path) for path in paths]
    first_with: dict[object, int] = {}
    for number, (path, config) in enumerate(zip(paths, configs, strict=True)):
        prefix = config.policy.sandbox.exec
        if prefix is None:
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
    probe: Path | None,
    jobs: int,
    progress: Callable[[str], None],
    *,
    prove_limits: bool,
) -> Iterator[Result]:
    def run(config: Config) -> Result:
        def tell(step: str) -> None:
            progress(f"{config.policy.name}: {step}")

        return Result.of(gathering.run(config, probe, tell, prove_limits=prove_limits))

    pool = ThreadPoolExecutor(jobs)
    try:
        yield from pool.map(run, configs)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
