"""Delayed, recurring and ordinary RQ jobs."""
