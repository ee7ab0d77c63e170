"""What runs in a sandbox to start a Python that was brought there. None of it is imported."""
