"""Watches the wire on the sandbox's host. It loads no library, and imports on any system."""
