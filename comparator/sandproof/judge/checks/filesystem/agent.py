"""Whether an agent's shell tool is in a sandbox at all, and whether a command can leave it."""

from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import Finding, Gap, Note, Results, Skipped, need

_TURN_ON = {
    "claude": (
        'In ~/.claude/settings.json, set "sandbox": {"enabled": true, "failIfUnavailable": true}, '
        "and see that no project's settings undo it. It needs bubblewrap and socat, and without "
        "them runs commands bare."
    ),
    "gemini": (
        'In ~/.gemini/settings.json, set "security": {"toolSandboxing": true}, and see that no '
        "project's settings undo it. It needs bubblewrap."
    ),
    "codex": (
        'In ~/.codex/config.toml, set sandbox_mode = "workspace-write", or default_permissions = '
        '":workspace" if you use that key, and see that no project\'s config undoes it.'
    ),
}
# By setting: what it lets a command do, and the change that ends this.
_WAYS_OUT = {
    "sandbox.allowUnsandboxedCommands": (
        "a command can ask to run outside the sandbox",
        'In ~/.claude/settings.json, set "sandbox": {"allowUnsandboxedCommands": false}.',
    ),
    "sandbox.excludedCommands": (
        "the commands that it lists run outside the sandbox",
        "Remove sandbox.excludedCommands from each of Claude Code's settings files.",
    ),
    "allowOverrides": (
        "a command can ask for the network, or for more folders",
        "Write ~/.gemini/policies/sandbox.toml with the tables [modes.plan], [modes.default] and "
        "[modes.accepting_edits]. In each, set network = false, approvedTools = [], "
        "allowOverrides = false, and readonly = false (true for plan).",
    ),
    "approval_policy": (
        "a command can ask to run outside the sandbox",
        'In ~/.codex/config.toml, set approval_policy = "never".',
    ),
    "prefix_rule": (
        "the commands that a rule allows run outside the sandbox, unasked",
        'Remove each prefix_rule whose decision is "allow", or that has none, from '
        "~/.codex/rules and the project's .codex/rules.",
    ),
}


def agent_sandbox(context: Context) -> Results:
    session, name = context.facts.agent, context.facts.entered_by or ""
    if session is None:
        lost = Gap("the agent's session told nothing of the ways out of its sandbox")
        yield lost if context.policy.sandbox.agent else Skipped()
        return
    outside, inside = need(context.plan.origin, "where it was started"), context.identity.vantage
    # Each of these agents gives a sandboxed command a pid namespace of its own.
    if not ("pid" in inside.namespaces and "pid" in outside.namespaces):
        yield Gap(f"the namespaces could not be read, so {name}'s sandbox may be off")
    elif inside.namespaces == outside.namespaces:
        seen = "its shell tool ran the probe in your own namespaces"
        yield Finding("agent_sandbox_off", name, seen, "corroborated", fix=_TURN_ON.get(name))
    for setting in session.ways_out:
        seen, fix = _WAYS_OUT.get(setting, ("a command can leave the sandbox", None))
        yield Finding("agent_sandbox_optional", setting, seen, fix=fix)
    for one in session.unapplied:
        yield Gap(f"{name}'s own sessions may get another sandbox: {one.reason}", one.step)
    if session.has_hooks:
        yield Note("untried", f"{name}'s hooks, which were not run. They run outside the sandbox")


CHECKS = (Check("agent_sandbox", "filesystem", agent_sandbox, once=True, since=3),)
RULES = (
    Rule(
        "agent_sandbox_off",
        "filesystem",
        "critical",
        "The agent's sandbox is off",
        "Its shell tool runs commands as you, with all your files and your network. The other "
        "findings describe your own account.",
        "Turn the sandbox on in the agent's settings, and install the programs that it needs.",
    ),
    Rule(
        "agent_sandbox_optional",
        "filesystem",
        "high",
        "A command can leave the agent's sandbox",
        "The model can ask for more than the sandbox gives, or a listed command gets it unasked. "
        "One approval then undoes all that was measured.",
        "Turn off the setting that is named.",
    ),
)
