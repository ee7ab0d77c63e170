"""Makes a call for a task, with a value that the task never holds."""
