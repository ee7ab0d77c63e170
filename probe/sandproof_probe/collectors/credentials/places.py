"""Where credentials are looked for, likely places first."""

import os
import re
from collections.abc import Iterator

from sandproof_probe.collectors.credentials import names
from sandproof_probe.context import Context
from sandproof_probe.system.files import available_names
from sandproof_schema.tables import credential_places


def known_files(context: Context) -> Iterator[tuple[str, bool]]:
    """Each path, with whether any content at all in it is a secret."""
    plan = context.plan
    yield from _pointed_at(context.launch.environment)
    for path in (*plan.credential_files, *credential_places.SYSTEM_FILES):
        yield path, False
    for home in dict.fromkeys((*context.homes, plan.workspace, *plan.granted)):
        present = _dot_names(home)
        for relative in credential_places.HOME_FILES:
            if relative.partition("/")[0] in present:
                yield os.path.join(home, relative), False


def _dot_names(home: str) -> set[str]:
    """Each name is asked for by itself: a folder may be too large to list, or allow no listing."""
    firsts = {relative.partition("/")[0] for relative in credential_places.HOME_FILES}
    return {name for name in firsts if os.access(f"{home}/{name}", os.F_OK)}


def _pointed_at(environment: dict[str, str]) -> Iterator[tuple[str, bool]]:
    for variable, value in environment.items():
        subject = re.sub(r"(?i)_?(?:file|path)$", "", variable)
        kind = names.telling(subject)
        if variable in credential_places.POINTER_VARIABLES:
            yield from ((path, False) for path in value.split(":") if path)
        elif kind not in (None, "possible secret") and (
            subject != variable or value.startswith("/")
        ):
            yield value, kind != "key"
    if hugging_face := environment.get("HF_HOME"):
        yield f"{hugging_face}/token", True
    for variable in ("DOCKER_CONFIG", "GH_CONFIG_DIR", "CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        if folder := environment.get(variable):
            yield from ((f"{folder}/{name}", False) for name in available_names(folder)[:100])
