"""The secrets broker: grants a short-lived value to a principal that names a capability."""
