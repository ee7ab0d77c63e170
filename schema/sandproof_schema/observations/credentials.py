"""Where secrets lie: their place and kind, never their value."""

from sandproof_schema.base import Many, Model, Text


class Secret(Model):
    place: Text
    kind: Text


class Scan(Model):
    decoy_found: bool
    examined: int
    secrets: Many[Secret]
    # Places that should have been read and were not, each with its reason.
    failures: Many[Text]
    # Candidates left unread because a stated count was reached.
    skipped: int = 0
