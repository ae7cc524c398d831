"""What a job keeps from one attempt to the next."""
