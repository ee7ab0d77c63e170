"""Notes the signs that a neighbour's alerts are among those that name no sender and no run.

The signs lie in other tenants' lines, which are never stored, so only the conclusion is.
"""

from datetime import timedelta

from sandproof.collect.logs.picking import MOST_OTHER_HOSTS, OtherHosts
from sandproof_schema.protocols.logs import LogExcerpt

# A run sends its requests in one burst, whose first and last carry the nonce.
_BURST_SLACK = timedelta(seconds=0.25)


def has_other_writers(hosts: set[str], alerts: OtherHosts, requests: OtherHosts | None) -> bool:
    """`hosts` are those of the run's hosts that such alerts name."""
    if requests is None or len(alerts.no_sender) >= MOST_OTHER_HOSTS:
        return bool(alerts.no_sender)
    # If one of the neighbours' denials raised no alert here, then their alerts go elsewhere.
    may_be_here = requests.denied_to_others and requests.denied_to_others <= hosts
    return bool(alerts.no_sender - requests.same_sender or may_be_here)


def has_stragglers(alerts: LogExcerpt, nonce: str) -> bool:
    """Whether such an alert came after the burst. If it is a neighbour's, more may follow."""
    marked = [one.time for one in alerts.records if one.time and one.names_run(nonce)]
    anonymous = [one.time for one in alerts.records if one.time and one.is_anonymous(nonce)]
    return bool(marked and anonymous) and max(anonymous) > max(marked) + _BURST_SLACK
