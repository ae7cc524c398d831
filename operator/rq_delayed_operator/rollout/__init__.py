"""Handover: which of a pool's versions run how many pods. All of it is pure.

versions.py  each Deployment of a pool, with what the operator has noted on it
trial.py     whether a version has passed, has failed, or is yet to show either
roles.py     the next step, from those two
timer.py     which image the timer runs meanwhile
report.py    what the status says about it

rules_first.py holds a pool back until its queues' rules are in force, which queue_rules.py tells.
"""
