"""What was learned of the agent whose shell tool ran the probe."""

from sandproof_schema.support.model import Few, Model, Text


class Unapplied(Model):
    """Something that bears on the sandbox in the user's own sessions, and did not in this one."""

    reason: Text
    step: Text


class AgentSession(Model):
    # Each setting by which a command can leave the sandbox, or ask to.
    ways_out: Few[Text]
    unapplied: Few[Unapplied]
    # The user's hooks are never run.
    has_hooks: bool
