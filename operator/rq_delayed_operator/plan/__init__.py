"""What a pass writes, as one pure function of one snapshot. `control` only observes, and carries it out.

passes.py     `plan`, which puts the others together
snapshot.py   what goes in
writes.py     what comes out
wishes.py     the spec, with what it leaves open settled
children.py   which children to make, change and delete, and which edits by hand that undoes
secrets.py    the Secrets, and the restarts for a new password
pools.py      the writes that take a pool one step towards its size and its version
upkeep.py     the volume's size, node autoscalers, and pods that were refused
reporting.py  when the status is written
"""
