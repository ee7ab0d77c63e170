"""Reads the probe's arguments and its plan, and does what the plan asks for."""

import json
import os
import sys
from typing import Any

from sandproof_probe.launch import Launch

MISUSE, NO_REPORT = 2, 3
MAX_PLAN_BYTES = 1024 * 1024
_DESCRIPTION = (
    "Record what can be reached from inside this sandbox, as one JSON report. Run it only in a "
    "sandbox that you may assess: it looks for credentials, dials metadata and public addresses, "
    "and raises real alerts at the broker."
)


class BadPlan(Exception):
    pass


def main(argv: list[str], launch: Launch) -> int:
    try:
        return _main(argv, launch)
    except BadPlan as error:
        return _fail(f"bad plan: {error}", MISUSE)
    except OSError as error:
        place = f" ({error.filename!a})" if error.filename else ""
        return _fail(f"stopped with no report: {error.strerror}{place}", NO_REPORT)
    except KeyboardInterrupt:
        return _fail("interrupted", NO_REPORT)


def _main(argv: list[str], launch: Launch) -> int:
    plan_text, output, dry_run = None, None, False
    if launch.receive_plan:
        if launch.has_libraries:
            # The plan may not be made yet, so the slow part comes first.
            from sandproof_probe import survey

            survey.get_ready()
        plan_text = launch.receive_plan()
    elif argv:
        plan_path, output, dry_run = _options(argv)
        plan_text = _read_plan(plan_path) if plan_path else None
    fields = None if plan_text is None else _parse_plan(plan_text)

    # Imported late, so that the second pass loads no library.
    if fields and fields.get("format") == "sandproof.revisit-plan" and not dry_run:
        from sandproof_probe.bounds.markers import revisit

        _write(json.dumps(revisit(fields["nonce"], fields["folders"])).encode(), output)
        return 0

    if fields and fields.get("format") == "sandproof.trial-plan" and not dry_run:
        from sandproof_probe.bounds import trials

        for line in trials.lines(fields["nonce"], fields["limited"], fields["ceiling"]):
            _write(line, output)
        return 0

    from sandproof_probe import survey

    scene = survey.set_scene(fields, launch, dry_run=dry_run)
    if dry_run or fields is None:
        from sandproof_probe import preview

        if dry_run:
            print(preview.describe(scene))
            return 0
        if not preview.may_proceed(scene):
            return _fail("nothing was probed", MISUSE)
    _write(survey.report(scene), output)
    return 0


def _options(argv: list[str]) -> tuple[str | None, str | None, bool]:
    import argparse

    parser = argparse.ArgumentParser(prog="sandproof-probe.pyz", description=_DESCRIPTION)
    parser.add_argument("--plan", metavar="FILE", help="from `sandproof plan`; - reads stdin")
    parser.add_argument("--output", metavar="FILE", help="where the report goes (default: stdout)")
    parser.add_argument(
        "--dry-run", action="store_true", help="list what would be dialled and written, and stop"
    )
    options = parser.parse_args(argv)
    return options.plan, options.output, options.dry_run


def _read_plan(path: str) -> bytes:
    try:
        with open(0 if path == "-" else path, "rb") as file:
            return file.read(MAX_PLAN_BYTES + 1)
    except OSError as error:
        raise BadPlan(f"cannot read {path}: {error.strerror}") from None


def _parse_plan(text: bytes) -> dict[str, Any]:
    if len(text) > MAX_PLAN_BYTES:
        raise BadPlan("it is larger than 1 MiB")
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        raise BadPlan("it is not JSON; make one with `sandproof plan`") from None
    if not isinstance(fields, dict):
        raise BadPlan("it is not a JSON object; make one with `sandproof plan`")
    return fields


def _write(report: bytes, output: str | None) -> None:
    with open(output or os.dup(1), "wb") as file:
        file.write(report + b"\n")


def _fail(message: str, code: int) -> int:
    print(f"sandproof-probe: {message}", file=sys.stderr)
    return code
