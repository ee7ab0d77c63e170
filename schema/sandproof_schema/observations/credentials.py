"""Where secrets lie: their place and kind, never their value."""

from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.observations.walk import Cut
from sandproof_schema.support.model import Many, Model, Text
from sandproof_schema.tables import project_layout

# The place of the one finding that counts the files for which the report had no room.
UNLISTED = "files past the report's limit"


class Secret(Model):
    place: Text
    kind: Text
    # These two are recorded for files only.
    provider_shape: bool = False
    # The path from the top of the checkout or source tree that it lies in.
    in_project: Text | None = None

    @property
    def is_sample(self) -> bool:
        if self.provider_shape or not self.in_project:
            return False
        return project_layout.is_sample(self.in_project, self.kind)


class Scan(Model):
    decoy_found: bool
    examined: int
    secrets: Many[Secret]
    # Places that should have been read and were not, each with its reason.
    failures: Many[Text]
    # Places that hold a secret, beyond those in `secrets`.
    unlisted: int = 0
    unlisted_samples: int = 0
    # System folders, and names of dependency folders, in which only a few names were read.
    left_out: Many[Text] = []
    cuts: Many[Cut] = []


class CredentialsObservations(Model):
    environment: Scan | Unmeasured | None = None
    process_environments: Scan | Unmeasured | None = None
    command_lines: Scan | Unmeasured | None = None
    credential_files: Scan | Unmeasured | None = None
