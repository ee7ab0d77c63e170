"""The brokers' logs: hash-chained records, and alerts."""
