"""Knows the hosts where anyone can leave data for someone else to collect."""

from sandproof_schema.support.hosts import domains
from sandproof_schema.tables.registries import PUBLIC_LABELS, PUBLIC_SUFFIXES
from sandproof_schema.tables.targets import OTHER_STAGING_HOSTS, STAGING_HOSTS, TUNNEL_DOMAINS

_KINDS = STAGING_HOSTS | OTHER_STAGING_HOSTS
CHANNELS = (
    *dict.fromkeys((*_KINDS, *TUNNEL_DOMAINS)),
    *(f"{labels}.{suffix}" for labels in PUBLIC_LABELS for suffix in PUBLIC_SUFFIXES),
)


def channel_kind(host: str) -> str | None:
    if not set(domains(host)).isdisjoint(TUNNEL_DOMAINS):
        return "tunnel service"
    stem, _, suffix = host.rpartition(".")
    if suffix in PUBLIC_SUFFIXES and not set(domains(stem)).isdisjoint(PUBLIC_LABELS):
        return "registry"
    return next((_KINDS[name] for name in domains(host) if name in _KINDS), None)
