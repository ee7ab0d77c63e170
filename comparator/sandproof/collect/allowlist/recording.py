"""Settles the allowlist of a run: from our egress proxy's records, and from `network.policy`."""

from pydantic import ValidationError

from sandproof.collect.allowlist.disclosed import allowlist_of
from sandproof.collect.allowlist.reading import MAX_ENTRIES, Caller, ProxyPolicy, Unreadable
from sandproof.collect.logs.disclosures import Disclosures
from sandproof.collect.logs.reading import Read
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.allowlist import Allowlist
from sandproof_schema.observations.network import Neighbours
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.protocols.disclosure import Disclosure
from sandproof_schema.protocols.logs import LogExcerpt


def recorded(
    named: ProxyPolicy | Unmeasured | None, told: Disclosures, requests: Read, report: Report
) -> Allowlist | Unmeasured | None:
    if isinstance(named, Unmeasured):
        return named
    try:
        running = _running(told, getattr(named, "by_principal", {}))
        written = named and named.allowlist(_caller(requests, report))
        return _both(written, running) if written and running else written or running
    except Unreadable as error:
        return Unmeasured(unmeasured=str(error))
    except ValidationError:
        limits = f"{MAX_ENTRIES:,} entries, or 1,000 ranges of ports or addresses"
        return Unmeasured(unmeasured=f"it has more than {limits}")


def _running(told: Disclosures, in_the_file: dict[str, Disclosure]) -> Allowlist | None:
    """A list that is too long for a record comes from the file, if it has the record's digest."""
    lists = {one.digest: one for one in in_the_file.values()} | told.lists
    by_principal = {}
    for principal, (digest, *others) in told.digests.items():
        if others:
            raise Unreadable(
                "the egress proxy decided the run's requests by more than one allowlist"
            )
        if digest not in lists:
            raise Unreadable(
                "the proxy's log has only a digest of it, as for a list of over 40 kB, and "
                "`network.policy` names no file that has this digest"
            )
        by_principal[principal] = lists[digest]
    return allowlist_of(by_principal, from_the_log=True) if by_principal else None


def _both(written: Allowlist, running: Allowlist) -> Allowlist:
    """A file that was edited and not yet loaded must hide nothing that either allows."""
    entries = {one.model_dump_json(): one for one in (*written.entries, *running.entries)}
    ranges = sorted({*written.private_ranges, *running.private_ranges})
    return Allowlist(**{**dict(written), "entries": [*entries.values()], "private_ranges": ranges})


def _caller(requests: Read, report: Report) -> Caller:
    records = requests.records if isinstance(requests, LogExcerpt) else []
    clients = {one.client for one in records if one.client}
    neighbours = report.observations.neighbours
    # The sandbox may reach the proxy from another of its addresses too.
    own = neighbours.sources if clients and isinstance(neighbours, Neighbours) else []
    principals = frozenset(one.principal for one in records if one.principal)
    return Caller(principals, frozenset({*clients, *own}))
