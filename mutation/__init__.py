"""Mutation testing of the rules and the verdict. `scripts/mutate` runs it."""
