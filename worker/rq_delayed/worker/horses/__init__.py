"""A process for each job. RQ calls such a process a work horse.

The job process claims and records, and runs no job. Its forker keeps a work horse ready, which is handed one.
"""
