"""The probe's questions are answered, and taken out of its output, however they are cut up."""

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from sandproof.support.commands import Completed
from sandproof.transport.dialogue import Dialogue
from sandproof_schema.protocols.wire import QUESTION

BANNER, REPORT = b"sand and more\r\n", b'{"text": "' + QUESTION + b'[3]"}\n'
OUTPUT = b"".join((BANNER, QUESTION, b"[1]\n", QUESTION, b"[2]\r\n", REPORT))


class Printing:
    def __init__(self, chunks):
        self.chunks, self.sent = chunks, []

    def send(self, line):
        self.sent.append(line)

    def end_input(self):
        self.sent.append(None)

    def finish(self, *, timeout, max_output, overhear):
        return Completed(0, b"".join(map(overhear, self.chunks)), b"")


@given(st.sets(st.integers(1, len(OUTPUT) - 1)))
def test_each_question_is_answered_before_the_input_ends(cuts):
    places = [0, *sorted(cuts), len(OUTPUT)]
    command = Printing([OUTPUT[start:end] for start, end in pairwise(places)])
    done = Dialogue(command, lambda question: b"to " + question.strip()).finish(timeout=1)
    assert done.stdout == BANNER + REPORT
    assert command.sent[:3] == [b"to [1]\n", b"to [2]\n", None]
