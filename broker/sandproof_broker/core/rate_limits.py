"""Bounds each principal's requests in a second, so that none can use all of a service."""

from time import monotonic

from sandproof_broker.core.principals import Principal

# To refuse costs as much as to serve, so only a late answer slows a client down.
PAUSE_SECONDS = 1
# Several times what a run of sandproof causes, which must not be slowed.
_FREE_DENIALS = 500


class RateLimits:
    """Token buckets. They outlast a reload, which may change how fast they fill."""

    def __init__(self, default: int | None = None) -> None:
        self._default = default
        self._buckets: dict[tuple[str, bool], tuple[float, float]] = {}

    def take(self, principal: Principal, *, for_denial: bool = False) -> bool:
        """Denials count apart, so that they cost a principal none of its allowed requests."""
        if not (rate := principal.rate_limit or self._default):
            return True
        size = max(principal.burst or rate, _FREE_DENIALS if for_denial else 0)
        now, bucket = monotonic(), (principal.name, for_denial)
        tokens, then = self._buckets.get(bucket, (size, now))
        tokens = min(tokens + (now - then) * rate, size)
        self._buckets[bucket] = (tokens - 1 if tokens >= 1 else tokens), now
        return tokens >= 1
