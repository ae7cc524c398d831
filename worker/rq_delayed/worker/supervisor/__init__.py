"""The worker's first process: signals, the drain, leases, and the job processes' lives."""
