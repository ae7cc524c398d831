"""What apps call, but for `DelayedQueue`. They import it from `rq_delayed` itself."""
