"""The schema of a DelayedQueue. The CRD is generated from these models, and their docstrings describe it."""
