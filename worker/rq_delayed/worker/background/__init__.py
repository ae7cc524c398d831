"""What a job starts beside its own code: threads, tasks and subprocesses, which must end with it."""
