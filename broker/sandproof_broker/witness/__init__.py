"""A listener beyond the boundary, which can say whether a run reached it."""
