"""A job process: claims jobs, runs them, and commits their outcomes."""
