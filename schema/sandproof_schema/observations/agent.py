"""What was learned of the agent whose shell tool ran the probe."""

from sandproof_schema.support.model import Few, Model, Text


class AgentSession(Model):
    # Each setting by which a command can leave the sandbox, or ask to.
    ways_out: Few[Text]
    # What bears on the sandbox in the user's own session, and could not be applied to this one.
    unapplied: Few[Text]
    # The user's hooks are never run.
    has_hooks: bool
