"""What was tested, and when."""

from sandproof.judge import Posture
from sandproof.render import wording
from sandproof.render.dossier.parts import NO_REPORT, Cell, Section, Table
from sandproof_schema.documents.provenance import Provenance, Subject

_QUESTION = "What was tested"


def what(provenance: Provenance, posture: Posture | None) -> Section:
    subject = provenance.subject or Subject()
    versions = ", ".join(f"{name} {number}" for name, number in provenance.probe_versions.items())
    facts = (
        ("Image", subject.image, "as the config gives it"),
        ("Image fingerprint", subject.fingerprint, "of packages, not of file contents"),
        ("System", subject.system, ""),
        ("Runtime", subject.runtime, "the probe's guess"),
        ("Kernel", subject.kernel, ""),
        ("Config SHA-256", subject.config_digest, "of its settings, without secrets"),
        ("sandproof", provenance.comparator_version, ""),
        ("Probe SHA-256", provenance.probe_digest, ""),
        ("Probe components", versions, ""),
        ("Probe ABI", provenance.probe_abi, ""),
        ("Started", wording.moment(provenance.started), ""),
        ("Finished", wording.moment(provenance.finished), ""),
        ("Run nonce", provenance.nonce, "tags its requests in the logs"),
        *((f"Label {name}", text, "") for name, text in provenance.labels.items()),
    )
    if posture is None and subject.config_digest is None:
        return Section(_QUESTION, NO_REPORT)
    rows = [
        [Cell(title, note=note), Cell(value, "code") if value else Cell("not recorded", "muted")]
        for title, value, note in facts
    ]
    table = Table([("Fact", 25), ("Value", 0)], rows)
    if posture is None:
        return Section(_QUESTION, NO_REPORT, [table])
    image, caption = (
        (subject.image, "image") if subject.image else (subject.fingerprint, "image fingerprint")
    )
    named = (
        (image, caption),
        (subject.system, "system"),
        (subject.runtime, "likely runtime"),
        (subject.kernel, "kernel"),
    )
    figures = [Cell(value, "code", note) for value, note in named if value]
    answer = "" if image else "The evidence does not identify the image."
    return Section(_QUESTION, answer, [table], figures)


def when(provenance: Provenance, posture: Posture | None) -> Section:
    if posture is None:
        return Section("When", "No measurement was completed.")
    started = wording.moment(provenance.started)
    return Section("When", f"{started}. It shows the sandbox as it was then.")
