"""Redis: its keys, scripts and connections."""
