"""Flow control: pauses, limits, keys and holds."""
