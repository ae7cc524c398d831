"""How many pods a pool should have, and how to get there without interrupting a job. All of it is pure.

meter       what has happened lately: busy slots, and how long jobs take
demand      the slots that this, the backlog and the jobs about to fall due call for
decision    the replicas to head for, and why
retirement  the next step from the pods that there are to those replicas
"""
