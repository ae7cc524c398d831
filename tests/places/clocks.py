"""Ways to get past a time without waiting for it."""

import time

from support.waiting import wait_for


def clock_ahead(rig, seconds):
    """The flags of a worker for whose jobs Redis's clock stands that far ahead."""
    clock = f"from rq_delayed.store import scripts\nscripts.test_clock = ({int(time.time() + seconds)}, 0)"
    (rig.folder / "clock_ahead.py").write_text(clock)
    return "--preload", "clock_ahead"


def recover_dead_workers(rig):
    """Returns once a timer has closed every lease. Their workers must be dead."""
    leases, state = "rq:dq:v1:leases", "rq:dq:v1:state"
    rig.redis.zadd(leases, dict.fromkeys(rig.redis.zrange(leases, 0, -1), time.time() - 1))
    timer = rig.timer()

    def has_recovered():
        rig.redis.hset(state, "steady_since", time.time() - 60)  # a new timer first waits out one lease
        return not rig.redis.exists(leases)

    wait_for(has_recovered, message="leases are left")
    return timer
