"""The log of every command: its format, where it goes, and what keeps it from blocking."""
