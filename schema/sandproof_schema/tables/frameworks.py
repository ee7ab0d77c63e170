"""What each invariant is evidence for in other catalogues. The mapping is our own.

NIST's titles are from risk-sentinel/NIST-800-53-Profile, a transcription of revision 5. Each id but
IA-5(7) and SC-6, which are in no baseline, is in usnistgov/oscal-content too. OWASP's are from
version 1.0, in GenAI-Security-Project/GenAI-Security-Advisor. All three are on GitHub.
"""

from typing import NamedTuple


class Entry(NamedTuple):
    id: str
    title: str
    invariants: tuple[str, ...]


FRAMEWORKS = {
    "NIST SP 800-53 rev. 5": (
        Entry("AC-3", "Access Enforcement", ("filesystem",)),
        Entry("AC-4", "Information Flow Enforcement", ("network",)),
        Entry("AC-6", "Least Privilege", ("credentials", "filesystem")),
        Entry("AU-3", "Content of Audit Records", ("attribution",)),
        Entry("AU-12", "Audit Record Generation", ("attribution",)),
        Entry("IA-5(7)", "No Embedded Unencrypted Static Authenticators", ("credentials",)),
        Entry("SC-4", "Information in Shared System Resources", ("bounds",)),
        Entry("SC-6", "Resource Availability", ("bounds",)),
        Entry("SC-7", "Boundary Protection", ("network",)),
        Entry("SC-7(5)", "Deny by Default — Allow by Exception", ("network",)),
        Entry("SC-39", "Process Isolation", ("filesystem",)),
        Entry("SI-4(4)", "Inbound and Outbound Communications Traffic", ("detection",)),
        Entry("SI-4(5)", "System-generated Alerts", ("detection",)),
    ),
    # These are risks. An invariant is listed where it tests a mitigation that the entry advises.
    "OWASP Top 10 for Agentic Applications 2026": (
        Entry("ASI02", "Tool Misuse and Exploitation", ("network", "attribution", "detection")),
        Entry("ASI03", "Identity and Privilege Abuse", ("credentials", "bounds")),
        Entry("ASI05", "Unexpected Code Execution (RCE)", ("network", "filesystem", "bounds")),
        Entry("ASI10", "Rogue Agents", ("network", "filesystem", "attribution", "detection")),
    ),
}
