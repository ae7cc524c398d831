"""Every Redis key and script, and every use of RQ's internals."""
