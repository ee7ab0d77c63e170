"""From format 2 to format 3: what the walk and the scans left unfinished."""

from sandproof.evidence.migration.editing import Fields


def observations(old: Fields) -> Fields:
    return old
