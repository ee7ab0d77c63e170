"""A reading always ends. It gives all of the run's lines, or an error that says what to do."""

import os
from contextlib import ExitStack

import pytest

from sandproof.collect.logs import picking, spool
from sandproof.collect.logs.excerpt import scan, scan_source
from sandproof.collect.logs.limits import Crowded, Deadline, Overdue
from sandproof.collect.logs.sieve import Sieve
from sandproof.collect.logs.sources import source_of
from sandproof_schema.support.errors import SandproofError
from tests.comparator.collect.logs.test_old_lines import (
    HOSTS,
    NONCE,
    RUN,
    at,
    native,
    own,
    tinyproxy,
)
from tests.comparator.judge.editing import crossing

RIVAL = f"sp-{'f' * 20}-c0.example.net"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "log").write_text("".join(f"{line}\n" for line in own(native)))
    return tmp_path


def read(source, seconds=30):
    return scan_source(source, Sieve(RUN, None), Deadline(seconds), iter).excerpt


def shell(script, folder, seconds=30):
    return source_of(["sh", "-c", script], folder, seconds)


def scanned(lines, run=RUN):
    return scan([line.encode() for line in lines], run, all_new=True).excerpt


@pytest.mark.parametrize(
    "rest",
    ["exec sleep 60", f"exec yes '{native(at(-9), 'a.example')}'", "exec tr '\\0' x </dev/zero"],
    ids=["silence", "old lines", "one line"],
)
def test_a_command_that_never_ends_gives_no_lines_though_it_printed_the_runs(folder, rest):
    with pytest.raises(Overdue, match="no `--follow`"):
        read(shell(f"cat log; {rest}", folder, 0.2), 0.2)
    assert len(read(shell("cat log", folder)).records) == len(HOSTS)


def test_a_command_that_never_ended_is_not_run_again(folder):
    source = shell("echo >>runs; exec sleep 60", folder, 0.3)
    for _ in range(2):
        with pytest.raises(Overdue):
            read(source)
    assert (folder / "runs").read_text() == "\n"


def test_a_file_has_a_deadline_too(folder):
    with pytest.raises(Overdue):
        read(source_of("log", folder, 30), seconds=0)


def test_the_deadline_also_holds_while_the_lines_are_parsed():
    deadline = Deadline(30)
    held = spool.Spool(deadline)
    held.fill(line.encode() for line in own(native))
    assert len(scan(held, RUN, all_new=True).excerpt.records) == len(HOSTS)
    deadline._end = 0
    with pytest.raises(Overdue):
        scan(held, RUN, all_new=True)
    held.close()


def test_a_file_that_grows_is_read_only_to_where_it_ended(folder):
    with ExitStack() as files, (folder / "log").open("ab", buffering=0) as log:
        blocks = []
        for _, block in zip(
            range(9), source_of("log", folder, 30).open(0, files).blocks, strict=False
        ):
            blocks.append(block)
            log.write(b"more\n")
    assert b"".join(blocks).decode().split("\n") == own(native)


def test_a_fifo_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "log")
    (source := source_of("log", tmp_path, 30)).mark()
    with pytest.raises(SandproofError, match="not a regular file"):
        read(source)


def test_a_commands_own_words_are_never_kept(folder):
    with pytest.raises(SandproofError, match=r"^sh exited with status 3$"):
        read(shell("echo vault is sealed >&2; exit 3", folder))
    seen = read(shell(f"echo vault {NONCE} >&2; cat log", folder))
    assert len(seen.records) == len(HOSTS)
    assert "vault" not in seen.model_dump_json()


def test_only_lines_that_may_be_new_take_room(folder, monkeypatch):
    monkeypatch.setattr(spool, "_MOST_BYTES", 10_000)

    def beside(seconds):
        return shell(f"yes '{native(at(seconds), 'b.example')}' | head -n 999; cat log", folder)

    assert len(read(beside(-9)).records) == len(HOSTS)
    with pytest.raises(Crowded):
        read(beside(4))


def test_only_lines_that_may_be_the_runs_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(picking, "_SPARE_LINES", 0)

    def flood(**sender):
        return [*own(native), *(native(at(4), "a.example", port=n, **sender) for n in range(99))]

    assert len(scanned(flood(client="192.0.2.9")).records) == len(HOSTS)
    with pytest.raises(Crowded):
        scanned(flood())


@pytest.mark.parametrize(("client", "untied"), [("192.0.2.2", ["a.example"]), ("192.0.2.9", [])])
@pytest.mark.parametrize("place", [0, 1500, 3001])
def test_a_flood_hides_no_neighbour(place, client, untied):
    flood = [native(at(3), f"{n}.example", client="192.0.2.7") for n in range(1500)]
    lines = [*flood, native(at(3), HOSTS[0]), *flood, native(at(3), "a.example")]
    lines.insert(place, native(at(3), RIVAL, client=client))
    assert scanned(lines).untied == untied


def test_repeats_do_not_crowd_out_a_line_of_another_severity():
    repeats = [native(at(4), "a.example", severity="high")] * 500
    kept = scanned([*own(native), *repeats, native(at(4), "a.example", severity="info")]).records
    assert len(kept) < len(repeats)
    assert kept[-1].severity == "info"


@pytest.mark.parametrize("count", [1500, pytest.param(20_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("host", ["{}.example", "a.example"])
@pytest.mark.parametrize("write", [native, tinyproxy])
def test_every_line_of_a_large_run_is_kept(write, host, count):
    hosts = [HOSTS[0], *map(host.format, range(count))]
    one = crossing()
    run = RUN._replace(requests=[one._replace(host=name, host_header=name) for name in hosts])
    lines = "\n".join(own(write, hosts)).split("\n")
    # Tinyproxy takes them all before it decides on any.
    kept = scanned(sorted(lines, key=lambda line: "upstream" in line), run).records
    assert [(one.host, one.client) for one in kept] == [(name, "192.0.2.2") for name in hosts]
