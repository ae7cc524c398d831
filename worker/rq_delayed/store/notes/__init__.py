"""What a running job tells people: its progress, and its log."""
