"""A service's logs: hash-chained records, and alerts."""
