"""The services that run beside a sandbox, each as a process of its own."""
