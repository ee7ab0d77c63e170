"""From format 2 to format 3: what the probe once decided about the runtime."""

from sandproof.evidence.migration.editing import Fields, at, without

_NO_TRAITS: Fields = {"isolated": True, "kernel_build": ""} | {
    names: [] for names in ("init", "variables", "dotfiles", "mount_sources")
}
# For each runtime that a probe could name, the trait by which it told it.
_TRAITS: dict[str, Fields] = {
    "gvisor": {"kernel_build": "#1 SMP Sun Jan 10 15:06:54 PST 2016"},
    "kata": {"mount_sources": ["kataShared"]},
    "kubernetes": {"variables": ["KUBERNETES_SERVICE_HOST"]},
    "bubblewrap": {"init": ["bwrap"]},
    "podman": {"dotfiles": ["/run/.containerenv"]},
    "docker": {"dotfiles": ["/.dockerenv"]},
    "container": {},
    "machine": {"isolated": False},
}


def observations(old: Fields) -> Fields:
    old = at(at(old, "context", _identity), "mounts.visible", _mount)
    return at(at(old, "devices.nodes", _device), "persistence.written", _marker)


def _identity(old: Fields) -> Fields:
    if (traits := _TRAITS.get(str(old.get("runtime")))) is None:
        return old
    return {**without(old, "runtime"), "traits": {**_NO_TRAITS, **traits}}


def _mount(old: Fields) -> Fields:
    """Format 1 said only that it was filled more than two seconds before the sandbox started."""
    if not isinstance(prefilled := old.get("prefilled"), bool):
        return old
    return without(old, "prefilled") | ({"lead_seconds": 3.0} if prefilled else {})


def _device(old: Fields) -> Fields:
    """A character device was never opened, so its errno stood for a no from access(2)."""
    if (old.get("kind"), old.get("errno")) == ("character", "EACCES"):
        return {**old, "errno": None, "accessible": False}
    return old


def _marker(old: Fields) -> Fields:
    if old.get("errno") == "ECANCELED":
        return {**old, "errno": None, "problem": "unnamable"}
    return old
