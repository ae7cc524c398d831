"""What a person asks of the queues, from the command line or the console.

Nothing here unpickles or imports a job's code, and only changes.py and `schedules.fire` write.
"""
