"""A developer who does to an agent's settings what a printed change says, and nothing else."""

import json
import re

import tomli
import tomli_w

from fixtures.lab.spec import HOME, WORKSPACE

_SPAN = re.compile(r"`([^`]*)`")
_CODEX, _POLICY = ".codex/config.toml", ".gemini/policies/sandbox.toml"
_NOTHING_TO_DO = (
    *("Open and grant your tools", "Then `git commit`", "NAME is your profile"),
    *("Open only the hosts", "Send its traffic through"),
)


def merged(old, new):
    if isinstance(old, dict):
        return old | {key: merged(old.get(key), value) for key, value in new.items()}
    return old + new if isinstance(old, list) else new


class Follower:
    def __init__(self, developer, file):
        """`file` holds the agent's settings, below the home."""
        self._developer, self._file, self.granted = developer, file, []

    def follow(self, change):
        for sentence in re.split(r"(?<=\.) (?=[A-Z])", change):
            if not sentence.startswith(_NOTHING_TO_DO):
                ways = ((re.fullmatch(rf"{one}\.", sentence), act) for one, act in _WAYS.items())
                match, act = next((way for way in ways if way[0]), (None, None))
                assert match, f"no one has followed this: {sentence}"
                act(self, *match.groups())

    def edit(self, file, change):
        read, write = (tomli.loads, tomli_w.dumps) if ".toml" in file else (json.loads, json.dumps)
        old = read(self._developer.laptop.path(f"{HOME}/{file}").read_text())
        self._developer.write({file: write(change(old) or old)})

    def merge(self, text, file):
        assert file == self._file
        self.edit(file, lambda old: merged(old, json.loads(text)))

    def set_under(self, tables):
        for table in tables.split("; "):
            new = tomli.loads("\n".join(_SPAN.findall(table)))
            self.edit(_CODEX, lambda old, new=new: merged(old, new))

    def start_a_profile(self, lines):
        new = tomli.loads("\n".join(_SPAN.findall(lines)))
        self.edit(_CODEX, lambda old: "default_permissions" not in old and merged(old, new))

    def unlist(self, path):
        def without(node):
            if isinstance(node, list):
                return [one for one in node if str(one).replace("~", HOME) != path]
            if not isinstance(node, dict):
                return node
            opens = {key for key, value in node.items() if key == path and value != "deny"}
            return {
                key: value if key.startswith("deny") else without(value)
                for key, value in node.items()
                if key not in opens
            }

        self.edit(self._file, without)

    def unnest(self, path):
        def change(old):
            entries = old["permissions"]["NAME"]["filesystem"]
            for key in [one for one in entries if one.startswith(f"{path}/")]:
                if entries[key] == "deny":
                    del entries[key]

        self.edit(_CODEX, change)

    def grant(self, paths):
        self.granted += paths.split(" and ")

    def name_ports(self):
        def change(old):
            network = old.get("sandbox", old)["network"]
            hosts = (one.split(":")[0] for one in network["allowedDomains"] if "*" not in one)
            network["allowedDomains"] = [f"{one}:{port}" for one in hosts for port in (80, 443)]

        self.edit(self._file, change)

    def ignore(self, path):
        with self._developer.laptop.path(f"{WORKSPACE}/.geminiignore").open("a") as file:
            print(path.removeprefix(WORKSPACE), file=file)

    def in_each_mode(self, line):
        def change(old):
            for mode in old["modes"].values():
                mode.update(tomli.loads(line))

        self.edit(_POLICY, change)


_WAYS = {
    r"Merge `(.*)` into ~/(\S+json)(?:, or the file that `--settings` names)?": Follower.merge,
    r"In ~/.codex/config.toml, (under .*)": Follower.set_under,
    r"If you have none, put (.*) at the top, in place of .*": Follower.start_a_profile,
    r"Programs need (.+), so add that to `sandbox.granted`": Follower.grant,
    r"Take each `deny` below (\S+) out of the profile, .*": Follower.unnest,
    r"Take (?:any entry that opens )?(\S+) out of .*": Follower.unlist,
    r"List only exact hosts in `allowedDomains`, each with its port, .*": Follower.name_ports,
    r"List (\S+) in the project's .geminiignore, by its path there": Follower.ignore,
    rf"Set `(.*)` for each mode in ~/{_POLICY}": Follower.in_each_mode,
}
