"""Moves the findings and gaps that a waiver covers out of the verdict, and never out of sight."""

from collections.abc import Sequence
from datetime import date
from fnmatch import fnmatchcase
from typing import Literal

from sandproof_schema.documents.assessment import Finding, Gap, WaiverUse
from sandproof_schema.documents.policy import Waiver


def fits(pattern: str, subject: str) -> bool:
    """Only * is special: subjects hold brackets and question marks."""
    return fnmatchcase(subject, pattern.replace("[", "[[]").replace("?", "[?]"))


def apply(
    waivers: Sequence[Waiver], findings: list[Finding], gaps: list[Gap], day: date
) -> tuple[list[Finding], list[Gap], list[WaiverUse]]:
    """What is left, and each waiver's use. An item goes to the first waiver that covers it."""
    uses = []
    for waiver in waivers:
        in_force = day <= waiver.expires
        covered_findings = {
            finding: None
            for finding in findings
            if in_force
            and finding.rule == waiver.rule
            and (fits(waiver.subject, finding.subject) or waiver.subject == finding.part_of)
        }
        covered_gaps = {
            gap: None
            for gap in gaps
            if in_force and gap.check == waiver.gap and fits(waiver.subject, gap.subject)
        }
        findings = [finding for finding in findings if finding not in covered_findings]
        gaps = [gap for gap in gaps if gap not in covered_gaps]
        idle: Literal["unused", "expired"] = "unused" if in_force else "expired"
        uses.append(
            WaiverUse(
                **dict(waiver),
                state="applied" if covered_findings or covered_gaps else idle,
                findings=list(covered_findings),
                gaps=list(covered_gaps),
            )
        )
    return findings, gaps, uses
