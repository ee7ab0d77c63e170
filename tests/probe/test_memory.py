import math

import pytest

from sandproof_probe.system import memory

MIB = memory.MIB


@pytest.mark.parametrize(
    ("limit", "statistics", "free"),
    [
        (256 * MIB, f"anon {250 * MIB}\nshmem 5\n", 6 * MIB),
        (256 * MIB, f"active_file {50 * MIB}\ninactive_file {100 * MIB}\n", 156 * MIB),
        ("max", "anon 1\n", math.inf),
        # Version 1: a hidden parent's limit, and the cache of the cgroups below.
        (
            2**63,
            f"inactive_file 1\nhierarchical_memory_limit {MIB * 300}\ntotal_inactive_file 9\n",
            50 * MIB + 9,
        ),
    ],
)
def test_cached_files_count_as_free(tmp_path, limit, statistics, free):
    for name, content in {"limit": limit, "usage": 250 * MIB, "memory.stat": statistics}.items():
        (tmp_path / name).write_text(f"{content}".strip() + "\n")
    assert memory._free_in(str(tmp_path), "limit", "usage") == free
