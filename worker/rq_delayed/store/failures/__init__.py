"""The index of failed jobs."""
