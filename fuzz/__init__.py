"""Coverage-guided fuzzing of the parsers that we wrote. Run it with scripts/fuzz."""
