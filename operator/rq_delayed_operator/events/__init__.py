"""What a resource's Events say. All of it is pure.

notice.py      an Event to be, and the budget that keeps Events from flooding
conditions.py  changes of the status
crashes.py     containers, pods and job processes that have died
hand_backs.py  jobs that deploys keep cutting short
"""
