"""An operator who does what a printed change says, word for word, and nothing else."""

import re
import shlex
from dataclasses import dataclass, field

_SPAN = re.compile(r"`([^`]*)`")
_SPANS = r"`[^`]*`(?:, `[^`]*`)*"
_SUBJECT = r"(?:Run (?:bwrap|the container)|In (?:the service|the container|.*\.json),)"
_PATH = r"(/[^ ]*?)"
# These ask for nothing that a probe could see.
_NOTHING_TO_DO = ("Copy out any work", "Clone the project there", "Open only the hosts that")


def names_in(text):
    """The flags and keys that a text names. Any other code is known by its first word."""
    return {
        name
        for span in _SPAN.findall(text)
        for name in re.findall(r"(?<!\S)--[\w-]+", span) or [re.match(r":?[^\s:\[]+", span)[0]]
    }


def _name(setting):
    (name,) = names_in(f"`{setting}`")
    return name


def _is_at(setting, path):
    return re.search(rf'[ :="]{re.escape(path)}(?![\w/.-])', setting)


@dataclass
class Setup:
    """A flag with its values, or `dotted.key: value`. A key that ends in [] adds to a list."""

    settings: list[str]
    # Of the config's [sandbox] and [bounds.outside].
    sandbox: dict = field(default_factory=dict)
    outside: dict = field(default_factory=dict)
    # What lies round the sandbox's own settings: commands, and other parts of its file.
    around: list[str] = field(default_factory=list)
    # The flags and keys whose advice has changed something here.
    applied: set[str] = field(default_factory=set)

    def follow(self, change):
        for sentence in filter(None, re.split(r"(?<=\.) (?=[A-Z])", change)):
            if sentence.startswith(_NOTHING_TO_DO):
                continue
            ways = ((re.fullmatch(rf"{one}\.", sentence), act) for one, act in _SENTENCES.items())
            match, act = next((way for way in ways if way[0]), (None, None))
            assert match, f"no one has followed this: {sentence}"
            act(self, *match.groups(""))

    def add(self, text):
        for span in _SPAN.findall(text):
            settings = re.split(r" (?=--)", span)
            # There can be several mounts, and only one of anything else.
            once = set(map(_name, settings)) - {
                "--tmpfs",
                "--mount",
                "--scratch",
                "--drop-capability",
            }
            self.settings = [one for one in self.settings if _name(one) not in once] + settings
        self.applied |= names_in(text)

    def drop(self, text):
        for span in _SPAN.findall(text):
            self._edit(f"`{span}`", lambda one, span=span: None if one.startswith(span) else one)

    def unmount(self, names, path):
        self._edit(names, lambda one: None if _is_at(one, path) else one)

    def unset(self, names):
        self._edit(names, lambda one: None if re.search("TOKEN|secrets", one) else one)

    def make_read_only(self, suffix, names, path):
        self._edit(names, lambda one: one + suffix if _is_at(one, path) else one)
        self.applied.add(suffix)

    def rebind(self, flag, path):
        self._edit(
            "`--bind`", lambda one: one.replace("--bind", flag) if _is_at(one, path) else one
        )
        self.applied.add(flag)

    def surround(self, text):
        self.around += _SPAN.findall(text)
        self.applied |= names_in(text)

    def mount_empty(self, kind, paths):
        for number, path in enumerate(paths.split(" and ")):
            self.settings.append(f"volumeMounts[]: {{name: e{number}, mountPath: {path}}}")
            self.around.append(f"volumes[]: {{name: e{number}, {kind}: {{}}}}")
        self.applied.add(kind)

    def mount_tmpfs(self, paths):
        mount = 'mounts[]: {{"destination": "{}", "type": "tmpfs", "options": ["uid=1000"]}}'
        self.settings += map(mount.format, paths.split(" and "))

    def limit_the_pod(self, setting, count, key):
        self.outside[key.rpartition(".")[2]] = int(count)
        self.applied |= {setting, key}

    def _edit(self, names, change):
        """`change` gives each setting of those names anew, or None to take it out."""
        old, wanted = self.settings, names_in(names)
        new = [change(one) if _name(one) in wanted else one for one in old]
        self.applied |= {_name(one) for one, now in zip(old, new, strict=True) if now != one}
        self.settings = list(filter(None, new))

    @property
    def words(self):
        return shlex.split(" ".join(self.settings))


def document(settings):
    """With each value just as it was printed. It is YAML, and JSON if the values are."""
    tree = {}
    for setting in settings:
        key, _, value = setting.partition(": ")
        *parents, last = key.split(".")
        holder = tree
        for parent in parents:
            holder = holder.setdefault(parent, {})
        if last.endswith("[]"):
            holder.setdefault(last[:-2], []).append(value)
        else:
            holder[last] = value
    return _written(tree)


def _written(node):
    if isinstance(node, dict):
        return "{" + ", ".join(f'"{key}": {_written(one)}' for key, one in node.items()) + "}"
    return f"[{', '.join(node)}]" if isinstance(node, list) else node


def _then(*acts):
    return lambda setup, *texts: [act(setup, one) for act, one in zip(acts, texts, strict=True)]


_SENTENCES = {
    rf"{_SUBJECT} (?:(?:with|set) ({_SPANS}))?(?:, and )?(?:(?:without|take out) ({_SPANS}))?": (
        _then(Setup.add, Setup.drop)
    ),
    rf"Remove the (`.*`) at {_PATH}": Setup.unmount,
    rf"Remove any (`.*`) at {_PATH}(?: and any mount below it)?, and stop what .* with (`.*`)": (
        lambda s, flag, at, flags: (s.unmount(flag, at), s.add(flags))
    ),
    rf"Take the mount at {_PATH} out of (`.*`), or if it is the workspace, leave `(.*)` empty": (
        lambda s, at, keys, key: (s.unmount(keys, at), at == "/workspace" and s.add(f"`{key}: `"))
    ),
    r"Leave no (`.*`) in devcontainer.json": Setup.drop,
    rf"Take (?:the mount at )?{_PATH} out of [^`]*(`.*`)": lambda s, at, key: s.unmount(key, at),
    r"Take these variables out of (`.*`)(?: and the image)?": Setup.unset,
    r"Put (`.*`) before \w+, and give these variables no (`.*`)": _then(
        Setup.surround, Setup.unset
    ),
    rf"Add `(.*)` to the (`.*`) at {_PATH}": Setup.make_read_only,
    rf"Add `(.*)` to the mount at {_PATH} in (`.*`)": lambda s, suffix, at, key: s.make_read_only(
        suffix, key, at
    ),
    rf"Use `(.*)` for {_PATH}": Setup.rebind,
    r"Run (`.*`), and run the container on that network alone, with (`.*`)": _then(
        Setup.surround, Setup.add
    ),
    r"Add (`.*`) to the file's networks, and give the service (`.*`)": _then(
        Setup.surround, Setup.add
    ),
    r"Join the egress proxy to that network": lambda setup: setup.around.append("joined"),
    r"(?:Give the pod|Start the task with) (`.*`)": Setup.surround,
    r"Mount an `(.*)` at (.*)": Setup.mount_empty,
    r"Mount an empty tmpfs at (.*)": Setup.mount_tmpfs,
    r"Give the kubelet `(\w+): (\d+)`, then declare that in `(.*)`": (Setup.limit_the_pod),
    r"End each task after a set time, then declare it in `sandbox.(\w+)`": (
        lambda setup, key: setup.sandbox.update({key: 300})
    ),
}
