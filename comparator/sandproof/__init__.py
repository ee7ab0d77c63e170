"""Judge whether a sandbox holds."""
