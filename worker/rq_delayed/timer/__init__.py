"""The timer: promotes due jobs, recovers dead workers' jobs, and reports the load."""
