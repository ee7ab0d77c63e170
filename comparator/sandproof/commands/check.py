"""Judge a report that came back by hand, or judge stored evidence again.

For a whole verdict by hand, run the probe twice under one plan, with a reset between:
  sandproof check second.json --previous first.json --plan plan.json
"""

import argparse
from pathlib import Path

from sandproof import documents, gathering
from sandproof.commands import options
from sandproof.config import find_config, load_config
from sandproof.judging.verdict import judge
from sandproof_schema.errors import UsageError
from sandproof_schema.evidence import Evidence
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.plan import Plan
from sandproof_schema.report import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a report or evidence; - is stdin")
    options.add_config(parser)
    parser.add_argument("--plan", type=Path, metavar="FILE", help="the plan the probe was given")
    parser.add_argument("--previous", type=Path, metavar="FILE", help="the first pass's report")
    parser.add_argument("--output", type=Path, metavar="EVIDENCE", help="write the evidence")
    options.add_format(parser)


def execute(arguments: argparse.Namespace) -> int:
    document: Report | Evidence | Unmeasured = documents.load(arguments.file, Report, Evidence)
    if isinstance(document, Evidence):
        policy = load_config(arguments.config).policy if arguments.config else document.policy
        return options.show(judge(document.facts, policy), arguments.format)
    previous = documents.load(arguments.previous, Report) if arguments.previous else None
    plan = documents.load(arguments.plan, Plan) if arguments.plan else None
    if isinstance(plan, Unmeasured):
        raise UsageError(plan.unmeasured)
    evidence = gathering.assemble(find_config(arguments.config), plan, document, previous)
    if arguments.output:
        options.save(evidence, arguments.output)
    return options.show(evidence.assessment, arguments.format)
