"""From format 2 to format 3: whatever the walk or a scan left unfinished is a cut."""

from typing import Any

from sandproof.evidence.migration.editing import Fields, at, value_at, without

_OTHER_SCANS = ("environment", "process_environments", "command_lines")
# One more than validation takes, so that a hostile list is refused before it fills the memory.
_TOO_MANY = 20_001


def observations(old: Fields) -> Fields:
    # The search for programs had a walk of its own.
    unsearched = _cuts(value_at(old, "programs.unfinished"))
    new = at(old, "programs", lambda programs: without(programs, "unfinished"))
    new = at(new, "walk", lambda walk: _with_cuts(walk, unsearched))
    for name in _OTHER_SCANS:
        new = at(new, name, lambda scan: _scan(scan, []))
    return at(new, "credential_files", lambda scan: _scan(scan, _of_the_walk(scan, old)))


def _of_the_walk(scan: Fields, old: Fields) -> list[Any]:
    """Format 1 read only the files that the walk came to."""
    if scan.get("streamed") is True:
        return []
    cuts = value_at(old, "walk.cuts")
    return cuts if isinstance(cuts, list) else _cuts(["/"], "error")


def _scan(scan: Fields, cuts: list[Any]) -> Fields:
    if "unmeasured" in scan:
        return scan
    if (stop := scan.get("stop")) is not None:
        # With no folder, it stopped among the known files, which lie anywhere.
        cuts = cuts + _cuts((value_at(stop, "folder") and value_at(stop, "unfinished")) or ["/"])
    if scan.get("skipped"):
        cuts = cuts + _cuts(["/"], "entries")
    return _with_cuts({"cuts": [], **without(scan, "stop", "streamed", "skipped")}, cuts)


def _with_cuts(fields: Fields, more: list[Any]) -> Fields:
    cuts = fields.get("cuts")
    return {**fields, "cuts": cuts + more} if isinstance(cuts, list) else fields


def _cuts(roots: object, limit: str = "time") -> list[Any]:
    """A damaged list stays damaged, so that validation refuses it."""
    listed = roots if isinstance(roots, list) else [] if roots is None else [None]
    return [{"root": root, "limit": limit} for root in listed[:_TOO_MANY]]
