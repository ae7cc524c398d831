"""What a pass writes, as pure functions of what it has observed. `control` only carries it out.

children.py     which children to make, change and delete, and which edits by hand that undoes
pools.py        the writes that take a pool one step towards its plan
rules_first.py  which pools must wait until their queues' rules are in force
"""
