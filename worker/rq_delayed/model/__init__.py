"""Plain values, with no I/O."""
