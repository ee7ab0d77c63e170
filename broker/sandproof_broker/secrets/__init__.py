"""The secrets broker: makes a call for a principal, or grants it a short-lived value."""
