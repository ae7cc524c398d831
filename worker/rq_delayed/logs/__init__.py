"""The log of every command: its looks, its masking, and what keeps it from blocking."""
