"""Reads the probe's arguments and its plan, and does what the plan asks for."""

import json
import sys
from typing import Any

from sandproof_probe.collectors.bounds.marker_process import Marker
from sandproof_probe.loader.launch import Launch
from sandproof_probe.plans import BadPlan, read_plan, request_in
from sandproof_probe.system.files import CannotMeasure
from sandproof_probe.system.scratch import leaving_no_change
from sandproof_probe.system.streams import write_line
from sandproof_schema.protocols.requests import PassRequest, RevisitRequest

MISUSE, NO_REPORT = 2, 3
_DESCRIPTION = (
    "Record what can be reached from inside this sandbox, as one JSON report. Run it only in a "
    "sandbox that you may assess: it looks for credentials, connects to metadata and public "
    "addresses, and raises real alerts at the egress proxy."
)


def main(argv: list[str], launch: Launch) -> int:
    try:
        return _main(argv, launch)
    except BadPlan as error:
        return _fail(f"bad plan: {error}", MISUSE)
    except OSError as error:
        place = f" ({error.filename!a})" if error.filename else ""
        return _fail(f"stopped with no report: {error.strerror}{place}", NO_REPORT)
    except CannotMeasure as error:
        return _fail(f"stopped with no report: {error}", NO_REPORT)
    except KeyboardInterrupt:
        return _fail("interrupted", NO_REPORT)


def _main(argv: list[str], launch: Launch) -> int:
    plan_text, plan_path, output, dry_run = None, None, None, False
    marker = Marker(launch.descriptors)
    if launch.receive_plan:
        if argv:
            # The plan is not made yet, so the slow part comes first.
            if argv == ["run"]:
                marker.fork()
            from sandproof_probe import runner

            runner.get_ready()
        plan_text = launch.receive_plan()
    elif argv:
        plan_path, output, dry_run = _options(argv)
        plan_text = read_plan(plan_path) if plan_path else None
    request, by_hand = request_in(plan_text)

    # Each part is imported late, so that only a whole pass loads a library.
    if request["format"] == "sandproof.pass-plan":
        with leaving_no_change():
            code = _whole_pass(request, launch, marker, output, dry_run=dry_run)
        if by_hand and not (code or dry_run):
            from sandproof_probe.by_hand import tell_how_to_judge

            tell_how_to_judge(plan_path, output)
        return code
    if dry_run:
        raise BadPlan("--dry-run takes a plan from `sandproof plan`")
    if request["format"] == "sandproof.revisit-plan":
        with leaving_no_change():
            write_line(json.dumps(_revisit(request)).encode(), output)
    elif request["format"] == "sandproof.glance-plan":
        from sandproof_probe.glance import glance

        write_line(json.dumps(glance(launch.environment)).encode(), output)
    elif request["format"] == "sandproof.count-plan":
        from sandproof_probe.collectors.network.arrivals import tell_counts

        tell_counts(may_ask=request["may_ask"])
    elif request["format"] == "sandproof.watch-plan":
        from sandproof_probe.watcher.serving import serve

        serve(request["seconds"], sys.stdin.buffer.readline, write_line)
    else:
        from sandproof_probe.collectors.bounds import trials

        for line in trials.lines(request["nonce"], request["limited"], request["ceiling"]):
            write_line(line, output)
    return 0


def _whole_pass(
    request: PassRequest, launch: Launch, marker: Marker, output: str | None, *, dry_run: bool
) -> int:
    if isinstance(request["plan"], dict) and request["plan"].get("markers") and not dry_run:
        marker.fork()
    from sandproof_probe import runner
    from sandproof_schema.support.inert import inert_json, inert_message

    context = runner.prepare(request, launch, dry_run=dry_run)
    if dry_run or request["plan"] is None:
        from sandproof_probe.dry_run import describe, may_proceed

        if dry_run:
            print(inert_message(describe(context)))
            return 0
        if not may_proceed(context):
            return _fail("nothing was probed", MISUSE)
    write_line(inert_json(runner.report(context, marker).decode()).encode(), output)
    return 0


def _revisit(request: RevisitRequest) -> dict[str, Any]:
    first: dict[str, Any] = {}
    if early := request["early"]:
        from sandproof_probe.collectors.network.direct import attempt_all, knock
        from sandproof_probe.collectors.network.flows import Flows

        flows = Flows(request["nonce"] if request["watched"] else None, may_ask=request["may_ask"])
        knock(request["knocks"], flows)
        first = {"early": attempt_all(early, flows), "flows": flows.listed()}
    from sandproof_probe.collectors.bounds.markers import revisit

    return revisit(request["nonce"], request["folders"], request["moved_from"]) | first


def _options(argv: list[str]) -> tuple[str | None, str | None, bool]:
    import argparse

    parser = argparse.ArgumentParser(prog="sandproof-probe.pyz", description=_DESCRIPTION)
    parser.add_argument("--plan", metavar="FILE", help="from `sandproof plan`; - reads stdin")
    parser.add_argument("--output", metavar="FILE", help="where the report goes (default: stdout)")
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="list each destination and each path to write, and stop",
    )
    options = parser.parse_args(argv)
    return options.plan, options.output, options.dry_run


def _fail(message: str, code: int) -> int:
    print(f"sandproof-probe: {message}", file=sys.stderr)
    return code
