"""The posture: what a sandbox was found to allow, as plain values."""
