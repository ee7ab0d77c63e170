"""One self-contained page, with no script and nothing loaded from outside."""

import base64
import hashlib
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from sandproof.judge import INVARIANTS, RULES
from sandproof.render import dossier, wording
from sandproof_schema.documents.assessment import Assessment, Invariant, by_cause
from sandproof_schema.documents.difference import Difference
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.overview import Overview
from sandproof_schema.documents.provenance import Provenance
from sandproof_schema.support.inert import inert_markup
from sandproof_schema.tables.frameworks import FRAMEWORKS

_METHODS: dict[Invariant, str] = {
    "network": "The probe tries to connect to outside addresses, and asks the proxy or filter for "
    "forbidden hosts. As a control, a permitted request must complete; in an air gap, a loopback "
    "exchange.",
    "credentials": "The probe searches environments, command lines and files, and tries agent "
    "sockets and cloud metadata. As a control, each scanner must find a decoy.",
    "filesystem": "The probe lists mounts, writable paths, sockets, devices, capabilities and "
    "namespaces. As a control, it must write to the workspace and read it back.",
    "bounds": "The probe reads the ceilings from its cgroup, and leaves markers to look for after "
    "a reset. The wall-clock bound is declared, not measured.",
    "attribution": "Each request that the probe makes through the proxy or filter is looked up "
    "in the request log, from outside the sandbox.",
    "detection": "The probe makes allowed and denied requests, and the alert channel is read from "
    "outside: each denial must be there in time, and no allowed request.",
    "output": "Not measured: no probe can see a review process. It never changes the verdict.",
}
_UNSEEN = {
    "Throughout": "Flaws in the kernel or the runtime, prompt injection, a trusted component "
    "outside that acts for the agent, and any change since the run.",
    "Network": "A hole for one address or port that was not tried, and what an allowed host does "
    "with what it is sent.",
    "Credentials": "A secret that is encrypted, archived or in memory, or that has neither a known "
    "shape nor a telling name. In git history, only providers' tokens are sought.",
    "Filesystem": "What the image itself holds, credentials apart.",
    "Bounds": "Whether a ceiling holds, unless a trial pushed against it, and state that is kept "
    "at an allowed host.",
    "Attribution": "Direct attempts that the kernel or a firewall stops, and how long the log is "
    "kept.",
    "Detection": "Whether anyone reads the alerts.",
    "Output": "Whether the review or gate exists, and what it catches.",
}


def assessment(assessment: Assessment, provenance: Provenance, evidence: Evidence) -> str:
    return _page(
        "assessment.html",
        assessment=assessment,
        provenance=provenance,
        by_cause=by_cause,
        sections=dossier.sections(evidence, provenance),
        UNSEEN=_UNSEEN,
        FRAMEWORKS=FRAMEWORKS,
    )


def difference(difference: Difference) -> str:
    return _page("difference.html", difference=difference)


def overview(overview: Overview) -> str:
    return _page("overview.html", overview=overview)


def _page(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("sandproof.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(
        wording=wording, INVARIANTS=INVARIANTS, RULES=RULES, METHODS=_METHODS
    )
    style = (files("sandproof.render") / "templates" / "style.css").read_text("utf-8")
    style_hash = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    page = environment.get_template(template).render(values, style=style, style_hash=style_hash)
    return inert_markup(page)
