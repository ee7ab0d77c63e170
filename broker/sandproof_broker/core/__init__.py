"""What the egress proxy and the secrets broker share. Each is called a service here."""
