"""What both brokers share: listeners, principals, limits, and the life of a connection."""
