"""What a person asks of the queues. It never unpickles."""
