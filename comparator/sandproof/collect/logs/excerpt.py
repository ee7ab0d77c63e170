"""Reads a log through, and keeps the lines that may be one run's."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from datetime import datetime
from functools import partial
from itertools import chain, dropwhile
from typing import NamedTuple

from sandproof.collect.logs import tinyproxy
from sandproof.collect.logs.flows import usual_delay_of
from sandproof.collect.logs.formats import LogReader
from sandproof.collect.logs.limits import Crowded, Deadline
from sandproof.collect.logs.picking import OtherHosts, Picker, Run
from sandproof.collect.logs.records import Fields, Line
from sandproof.collect.logs.sieve import Sieve
from sandproof.collect.logs.sources import LogSource
from sandproof.collect.logs.spool import Spool
from sandproof.collect.logs.times import read_time
from sandproof_schema.documents.plan import now
from sandproof_schema.documents.policy import FieldMap
from sandproof_schema.protocols.logs import LogExcerpt
from sandproof_schema.support.errors import SandproofError

Watch = Callable[[Iterable[bytes]], Iterable[bytes]]

_WIDE_TEXT = re.compile(rb"(?:[ -~]\0{1,3}){16}")
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_CLOCKS = (b"0:00:00", b"0T000000", b"0" * 10)


class Scanned(NamedTuple):
    excerpt: LogExcerpt
    others: OtherHosts


def scan_source(source: LogSource, sieve: Sieve, deadline: Deadline, watch: Watch) -> Scanned:
    """Raises SandproofError. `watch` is shown each line that has the nonce."""
    run, field_map = sieve.run, sieve.field_map
    while True:
        with ExitStack() as files:
            read_at, stream = now(), source.open(run.planned.timestamp(), files)
            spool = files.enter_context(closing(Spool(deadline)))
            # A line that is known to be new counts even with a wrong time.
            spool.fill(stream.blocks if stream.all_new else sieve.sift(stream.blocks))
            if stream.all_new or not sieve.must_repeat:
                truncated, was_cut = stream.was_truncated(), stream.was_cut()
                old = () if stream.all_new else sieve.samples
                scanned = scan(spool, run, field_map, all_new=stream.all_new, old=old, watch=watch)
                break
    cut = truncated or was_cut or scanned.excerpt.cut
    known: dict[str, object] = {"cut": cut, "truncated": truncated, "read_at": read_at}
    if not scanned.excerpt.lines:
        last = scan([source.last_old_line], run, field_map, all_new=False)
        known["usual_delay"] = last.excerpt.usual_delay
    return scanned._replace(excerpt=scanned.excerpt.model_copy(update=known))


def scan(
    blocks: Sequence[bytes] | Spool,
    run: Run,
    field_map: FieldMap | None = None,
    *,
    all_new: bool,
    old: Sequence[bytes] = (),
    watch: Watch = iter,
) -> Scanned:
    """A block is one line or several, and the last line is what follows the last line break.

    `all_new` says that every line given was written after the run began. `old` has some of those
    that were left out for their time.
    """
    nonce = run.nonce.encode()
    marked = _marked(watch(_lines_to_mark(blocks, nonce, 1)), run, field_map)
    if (step := -1 if _is_newest_first(marked, run) else 1) < 0:
        marked = _marked(_lines_to_mark(reversed(blocks), nonce, step), run, field_map)
    picker = Picker(run, marked, all_new)
    in_order = iter(blocks) if step > 0 else chain(reversed(blocks), [b""])
    if picker.opening and not run.flows:
        # A line with no time counts only after the opening line.
        in_order = dropwhile(partial(_is_timeless, nonce), in_order)
    reader, old_reader = LogReader(field_map), LogReader(field_map)
    sampled = [old_reader.read(line) for line in old]
    old_fields = [fields for completed in sampled for fields in completed or ()]
    count, recognised = len(sampled), len(sampled) - sampled.count(None)
    unreadable = wide = 0
    half_written, usual_delay = False, next(filter(None, map(usual_delay_of, old_fields)), None)
    ends: list[Fields] = []
    for line in (line for block in in_order for line in block.split(b"\n")[::step]):
        half_written = False
        if not line.strip(b" \t\r\xef\xbb\xbf"):
            continue
        count += 1
        completed = reader.read(line)
        if completed is None:
            half_written = nonce not in line.lower()
            unreadable += not half_written
            wide += b"\0" in line and bool(_WIDE_TEXT.search(line))
            continue
        recognised += 1
        # If bare carriage returns end the lines, only the first of them was read.
        unreadable += b"\r" in line.strip() and nonce in line.lower()
        for fields in completed:
            ends[1:] = [fields]
            usual_delay = usual_delay_of(fields) or usual_delay
            # In many JSON logs, `host` is the machine that wrote the line.
            if not picker.offer(Line(fields, run.planned)) and not fields.get("tag"):
                unreadable += nonce in line.lower()
    for fields in reader.unfinished():
        picker.offer(Line(fields, run.planned))
    if wide and not picker.records:
        raise SandproofError("it is in UTF-16 or UTF-32, and must be saved as UTF-8")
    excerpt = LogExcerpt(
        records=picker.records,
        contested=picker.contested,
        untied=sorted(picker.untied),
        cut=not (all_new or picker.records) and _are_later([*ends, *old_fields], run.began),
        unplaced=picker.unplaced,
        usual_delay=usual_delay,
        lines=count,
        recognised=recognised,
        unreadable=unreadable + wide + half_written,
    )
    return Scanned(excerpt, picker.others)


def _is_timeless(nonce: bytes, block: bytes) -> bool:
    shapes = block.translate(_DIGITS_AS_ZERO)
    return not (any(clock in shapes for clock in _CLOCKS) or nonce in block.lower())


def _lines_to_mark(blocks: Iterable[bytes], nonce: bytes, step: int) -> Iterator[bytes]:
    """The lines that can add to a record with the nonce."""

    def tells(text: bytes) -> bool:
        return nonce in text.lower() or tinyproxy.SIGN.encode() in text

    for block in filter(tells, blocks):
        yield from filter(tells, block.split(b"\n")[::step])


def _marked(lines: Iterable[bytes], run: Run, field_map: FieldMap | None) -> list[Line]:
    """The lines that are surely the run's. They are read first, to tell the others by."""
    marked: list[Line] = []
    for fields in LogReader(field_map).read_all(lines):
        if run.is_named_in(line := Line(fields, run.planned)):
            marked.append(line)
            if len(marked) > run.most_lines:
                raise Crowded
    return marked


def _is_newest_first(marked: Sequence[Line], run: Run) -> bool:
    """Whether the run's opening request is the last of its lines, and not the first too."""
    return bool(marked) and marked[0].host != marked[-1].host == run.opening_host


def _are_later(ends: list[Fields], began: datetime) -> bool:
    """Whether even the log's oldest line is from after the run began."""
    times = [read_time(fields.get("time"), began) for fields in ends]
    return bool(times) and all(time and time > began for time in times)
