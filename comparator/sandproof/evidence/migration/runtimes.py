"""From format 2 to format 3: what the probe once decided about the runtime."""

from sandproof.evidence.migration.editing import Fields


def observations(old: Fields) -> Fields:
    return old
