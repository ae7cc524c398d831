"""The worker: a supervisor, and the job processes that it keeps."""
