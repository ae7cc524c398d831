"""What a pass observes, and what can be read from that.

objects.py      the resource, its children and their pods
health.py       what is wrong with those pods
load.py         a reading of the timer's /load, which load_answer.py parses
readings.py     which reading to go by
"""
