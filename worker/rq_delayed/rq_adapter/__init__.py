"""All use of RQ's internals: its rules for outcomes, and the app's worker, job and queue classes."""
