"""A worker's right to run jobs, its round trips, and the recovery of what it leaves behind."""
