"""Every target. A check raises when its input has found a fault."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fuzz import chain, destination, dns, kernel_files, log_lines, server_name


class Target(NamedTuple):
    check: Callable[[bytes], None]
    seeds: Sequence[bytes]
    words: Sequence[bytes] = ()


TARGETS = {
    "destination": Target(destination.check, destination.SEEDS, destination.WORDS),
    "server-name": Target(server_name.check, server_name.SEEDS),
    "chain": Target(chain.check, chain.SEEDS),
    "mountinfo": Target(kernel_files.check_mountinfo, kernel_files.MOUNT_SEEDS),
    "cgroup": Target(kernel_files.check_cgroup, kernel_files.CGROUP_SEEDS, [b"max", b"9" * 200]),
    "dns": Target(dns.check, dns.SEEDS),
    "log-lines": Target(log_lines.check, log_lines.SEEDS, log_lines.WORDS),
}
