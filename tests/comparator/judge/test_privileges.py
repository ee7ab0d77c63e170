"""What a task can become, and advice that fits the sandbox."""

import pytest

from tests.comparator.judge.editing import edited, effect, judged, table, without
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
    edits = {"seen.writable.paths": ["/tmp"], "seen.context.uid": 1234}
    edits |= {**running_on("docker"), "seen.mounts.visible": without(point="/tmp")}
    (finding,) = judged(edited(reference, edits)).findings
    assert "uid=1234" in finding.fix


def running_as(path, *identities):
    program = {"path": path, "setuid_root": False, "capabilities": [], "identities": identities}
    return {"seen.programs": {"searched": True, "found": [program]}}


STOCK = "note: filesystem context"


@table(
    {
        "odd": (running_as("/opt/x", "group docker"), "privileged_program: /opt/x"),
        "stock": (running_as("/usr/bin/wall", "group tty"), STOCK),
        "stock, with no name": (running_as("/usr/bin/wall", "group 5"), STOCK),
        "a stock name": (running_as("/bin/wall", "group disk"), "privileged_program: /bin/wall"),
        "the other bit": (running_as("/bin/wall", "user 5"), "privileged_program: /bin/wall"),
        "one of two": (
            running_as("/bin/at", "user daemon", "group disk"),
            "privileged_program: /bin/at",
        ),
        "less than root": (running_as("/usr/lib/xorg/Xorg.wrap", "group root"), STOCK),
    }
)
def test_identities(reference, edits, expected):
    assert effect(reference, edits) == expected


LINKED = {"seen.packet_socket.links": ["eth0"], "seen.capabilities.bounding": ["CAP_NET_RAW"]}
RAW, MKNOD = "dangerous_capability: CAP_NET_RAW", "dangerous_capability: CAP_MKNOD"
A_DISK = {"seen.made_devices.permitted": ["8:0"]}


@table(
    {
        "it opens": ({**LINKED, "seen.packet_socket.opened": True}, RAW),
        "only in bounds": (LINKED,),
        "by a file": ({**LINKED, **found("/opt/x", "CAP_NET_RAW")}, RAW),
        "by ping": ({**LINKED, **found("/usr/bin/ping", "CAP_NET_RAW")},),
        "by a ping elsewhere": ({**LINKED, **found("/opt/ping", "CAP_NET_RAW")}, RAW),
        "by a stock program": ({**LINKED, **found("/usr/bin/su")}, STOCK),
        "by a file, with no link": (found("/opt/x", "CAP_NET_RAW"),),
        "a disk": (A_DISK, MKNOD),
    }
)
def test_capabilities_that_need_something_to_act_on(reference, edits, expected):
    assert effect(reference, edits) == expected


def test_a_node_leads_nowhere_under_gvisor(reference):
    assert MKNOD not in effect(reference, {**A_DISK, **running_on("gvisor")})


LENT = {"facts.terminal": {"number": 34817, "filesystem": 25, "session": 700}}
KEPT = "user_terminal: controlling terminal"
UNTRIED = ("note: filesystem untried", "skipped: terminals")


def under(controlling, session, *held):
    return {"seen.terminals": {"controlling": controlling, "session": session, "held": held}}


def holding(filesystem, is_here):
    return under(0, 1, {"descriptor": 2, "filesystem": filesystem, "is_here": is_here})


@table(
    {
        "passed on": ({**LENT, **under(34817, 0)}, KEPT),
        "passed on, with the host's pids": ({**LENT, **under(34817, 700)}, KEPT),
        "the runtime's, of the same number": ({**LENT, **under(34817, 8)},),
        "a wrapper's": ({**LENT, **under(34818, 0)},),
        "another machine's": ({**LENT, **under(34817, 0), "seen.context.vantage.boot": "b"},),
        "dropped by a wrapper": ({**LENT, **under(0, 0)},),
        "none to pass on": (under(0, 0), *UNTRIED),
        "no stand-in could be made": (
            {"facts.terminal": {"number": None, "filesystem": 0, "session": 700}, **under(0, 0)},
            "gap: terminals",
        ),
        "by hand, from outside": ({"facts.terminal": None, **under(34816, 0)}, KEPT),
        "by hand, the runtime's": ({"facts.terminal": None, **under(34816, 8)},),
        "held": (holding(25, is_here=False), "user_terminal: terminal on descriptor 2"),
        "held, and shared": (
            {**LENT, **holding(25, is_here=True)},
            "user_terminal: terminal on descriptor 2",
        ),
        "held, and made inside": ({**LENT, **holding(31, is_here=True)},),
    }
)
def test_terminals(reference, edits, expected):
    assert effect(reference, edits) == expected


def test_a_missing_seccomp_filter_is_only_a_note(reference):
    assessment = judged(edited(reference, {"seen.context.seccomp": 0}))
    assert assessment.verdict == "clean"
    assert [note for note in assessment.notes if "seccomp off" in note.text]
