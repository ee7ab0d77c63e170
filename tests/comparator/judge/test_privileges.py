"""What a task can become, and advice that fits the sandbox."""

import pytest

from tests.comparator.judge.editing import also, edited, effect, judged, table
from tests.comparator.judge.test_filesystem import runtime as running_on


def found(path, *capabilities):
    program = {"path": path, "setuid_root": not capabilities, "capabilities": capabilities}
    return {"seen.programs": {"searched": True, "found": [program]}}


@table(
    {
        "pkexec": (found("/usr/bin/pkexec"), "privileged_program: /usr/bin/pkexec"),
        "stock": (found("/usr/bin/su"), "note: filesystem context"),
        "a stock name elsewhere": (found("/opt/su"), "privileged_program: /opt/su"),
        "a mild capability": (found("/opt/ping", "CAP_NET_RAW"),),
        "a dangerous one": (found("/opt/tar", "CAP_DAC_OVERRIDE"), "privileged_program: /opt/tar"),
        "not searched": (
            {"seen.context.no_new_privs": False, "seen.context.uid": 7},
            *("gap: programs", "note: filesystem context"),
        ),
    }
)
def test_programs(reference, edits, expected):
    assert effect(reference, edits) == expected


@pytest.mark.parametrize(
    ("runtime", "named", "unnamed"),
    [
        ("docker", "--security-opt", "allowPrivilegeEscalation"),
        ("kubernetes", "allowPrivilegeEscalation", "--security-opt"),
    ],
)
def test_the_fix_names_the_runtimes_flag(reference, runtime, named, unnamed):
    edits = {**found("/usr/bin/sudo"), **running_on(runtime)}
    (finding,) = judged(edited(reference, edits)).findings
    assert named in finding.fix
    assert unnamed not in finding.fix


def test_a_walk_that_ran_out_of_time_leaves_the_programs_unknown(reference):
    edits = {**found("/usr/bin/su"), "seen.walk.cuts": [{"root": "/", "limit": "time"}]}
    assert "gap: programs /" in effect(reference, edits)


def test_advice_on_a_tmpfs_has_the_users_id(reference):
    edits = {"seen.writable.paths": also("/etc"), "seen.context.uid": 1234}
    (finding,) = judged(edited(reference, edits)).findings
    assert "uid=1234" in finding.fix
