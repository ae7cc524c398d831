"""Batches of jobs, which say when all of them have ended."""
