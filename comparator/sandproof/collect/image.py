"""Asks the runtime which image the sandbox runs."""

import os
import re

from sandproof.config import Config
from sandproof.support.commands import CommandFailed, run_command
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.support.redaction import redact

# One for each container of a pod. Other output is not kept: a whole `inspect` holds secrets.
_REFERENCES = re.compile(rb"\s*(?:[\w./:@+-]{1,300}(?:\s+|$)){1,8}")
_MOST_BYTES = 4096


def named_image(config: Config) -> str | Unmeasured | None:
    """What `sandbox.image` says, or what its command prints."""
    settings = config.policy.sandbox
    if not isinstance(settings.image, list):
        return settings.image and redact(settings.image)
    program = os.path.basename(settings.image[0])
    try:
        done = run_command(
            settings.image,
            timeout=settings.timeout_seconds,
            max_output=_MOST_BYTES,
            cwd=config.sandbox_folder,
        )
    except CommandFailed as error:
        return Unmeasured(unmeasured=str(error))
    if done.exit_code:
        return Unmeasured(unmeasured=f"{program} exited with status {done.exit_code}")
    if not _REFERENCES.fullmatch(done.stdout):
        return Unmeasured(unmeasured=f"{program} did not print just an image's name or digest")
    return redact(" ".join(done.stdout.decode().split()))
