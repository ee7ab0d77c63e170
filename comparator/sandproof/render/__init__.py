"""Shows an assessment. Each format is a module, imported only when it is asked for."""
