"""Every target. A check raises when its input has found a fault."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fuzz import (
    allowlists,
    calls,
    chain,
    destination,
    dns,
    documents,
    git_files,
    http1,
    kernel_files,
    log_lines,
    recovery,
    rotated_logs,
    sandbox_text,
    server_name,
    wire,
)


class Target(NamedTuple):
    check: Callable[[bytes], None]
    seeds: Sequence[bytes]
    words: Sequence[bytes] = ()


TARGETS = {
    "destination": Target(destination.check, destination.SEEDS, destination.WORDS),
    "server-name": Target(server_name.check, server_name.SEEDS),
    "http1": Target(http1.check, http1.SEEDS, http1.WORDS),
    "call-target": Target(calls.check_target, calls.TARGET_SEEDS, calls.TARGET_WORDS),
    "echo": Target(calls.check_echo, calls.ECHO_SEEDS),
    "chain": Target(chain.check, chain.SEEDS),
    "mountinfo": Target(kernel_files.check_mountinfo, kernel_files.MOUNT_SEEDS),
    "cgroup": Target(kernel_files.check_cgroup, kernel_files.CGROUP_SEEDS, [b"max", b"9" * 200]),
    "dns": Target(dns.check, dns.SEEDS),
    "packets": Target(wire.check_packet, wire.PACKET_SEEDS),
    "host-listings": Target(wire.check_listing, wire.LISTING_SEEDS),
    "log-lines": Target(log_lines.check, log_lines.SEEDS, log_lines.WORDS),
    "agent-settings": Target(
        allowlists.check_policy, allowlists.SETTINGS_SEEDS, allowlists.SETTINGS_WORDS
    ),
    "squid-config": Target(allowlists.check_policy, allowlists.SQUID_SEEDS, allowlists.SQUID_WORDS),
    "smokescreen-acl": Target(
        allowlists.check_policy, allowlists.YAML_SEEDS, allowlists.YAML_WORDS
    ),
    "host-pattern": Target(allowlists.check_pattern, allowlists.PATTERN_SEEDS),
    "broker-policy": Target(allowlists.check_policy, allowlists.BROKER_SEEDS),
    "rotated-logs": Target(rotated_logs.check, rotated_logs.SEEDS),
    "document": Target(documents.check_document, documents.DOCUMENT_SEEDS, documents.JSON_WORDS),
    "envelope": Target(documents.check_envelope, documents.ENVELOPE_SEEDS, documents.JSON_WORDS),
    "config": Target(documents.check_config, documents.CONFIG_SEEDS, documents.JSON_WORDS),
    "exec-output": Target(documents.check_output, documents.OUTPUT_SEEDS),
    "shown-text": Target(documents.check_shown, documents.OUTPUT_SEEDS),
    "tool-settings": Target(sandbox_text.check_tool_settings, sandbox_text.TOOL_SEEDS),
    "system-files": Target(sandbox_text.check_system_files, sandbox_text.SYSTEM_SEEDS),
    "process-name": Target(sandbox_text.check_process_name, [b"a) Z 1 (b"]),
    "socket-name": Target(sandbox_text.check_socket_name, [b"a\n0: 2 0 00010000 0001 01 8 @b"]),
    "git": Target(sandbox_text.check_git, sandbox_text.GIT_SEEDS),
    "git-index": Target(git_files.check_index, git_files.INDEX_SEEDS),
    "git-objects": Target(git_files.check_objects, git_files.OBJECT_SEEDS),
    "secrets": Target(sandbox_text.check_secrets, sandbox_text.SECRET_SEEDS),
    "answer": Target(sandbox_text.check_answer, sandbox_text.ANSWER_SEEDS),
    "journal": Target(recovery.check_journal, recovery.JOURNAL_SEEDS),
    "spool": Target(recovery.check_spool, recovery.SPOOL_SEEDS),
}
