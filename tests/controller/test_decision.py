import random
from collections import defaultdict

import pytest

from rq_delayed_operator.scaling.decision import Memory, decide
from rq_delayed_operator.snapshot.load import FailedReading
from support.controller import fleet, process, reading, resource

WEEK = 7 * 86_400


class Scaled:
    """A pool whose pods follow each decision at once."""

    def __init__(self, *, replicas=0, others=(), pool=None, **autoscaling):
        autoscaling = {"minReplicas": 0, "maxReplicas": 100, **autoscaling}
        self.spec = resource(workers=[{"autoscaling": autoscaling, **(pool or {})}, *others]).spec
        self.replicas, self.memory = replicas, Memory()

    def decide(self, load):
        pools = self.spec.workers
        self.replicas, self.reason, self.memory = decide(
            pools[0], pools, fleet(self.replicas), load, self.memory
        )
        return self.replicas

    def see(self, at=0, *, workers=(), suspended=False, **queue):
        return self.decide(
            reading(self.spec, at, queues={"default": queue}, workers=workers, suspended=suspended)
        )


def each_took(seconds):
    return {"finished": 1000, "runSeconds": 1000 * seconds}


def test_jobs_about_to_fall_due_start_pods_and_say_why():
    pool = Scaled(pool={"concurrency": 10})
    assert pool.see(due=[39.5 + n / 210 for n in range(4200)], **each_took(0.4)) == 8
    assert pool.reason == "4,200 jobs due within 60 s, 0.4 s each"


def test_a_burst_needs_more_pods_than_the_same_jobs_spread_out():
    assert Scaled().see(due=[n / 10 for n in range(600)], **each_took(0.2)) == 2
    assert Scaled().see(due=[30] * 600, **each_took(0.2)) > 20


def test_jobs_due_next_week_keep_nothing_running():
    pool = Scaled()
    assert (pool.see(due=[WEEK] * 5000), pool.reason) == (0, "no jobs")


def test_with_no_measured_duration_three_jobs_get_one_pod_and_five_thousand_get_all():
    assert Scaled().see(waiting=3) == 1
    assert Scaled().see(waiting=5000) == 100


def test_the_first_jobs_are_taken_to_have_run_only_since_a_reading_saw_them():
    pool = Scaled()
    assert pool.see(0, waiting=60) == 10
    assert pool.see(5, waiting=60, running=1) <= 11
    assert pool.see(10, waiting=60, running=1) >= 30


def test_a_backlog_is_weighed_by_its_jobs_duration_but_never_gets_more_slots_than_jobs():
    assert [Scaled().see(waiting=50, **each_took(seconds)) for seconds in (0.001, 5, 86_400)] == [1, 25, 50]


def test_a_pool_that_keeps_up_with_fast_jobs_is_not_idle_though_no_reading_catches_one():
    pool = Scaled(replicas=4)
    for second in range(300):
        workers = [process(pod, busySeconds=0.8 * second) for pod in range(4)]
        assert pool.see(second, workers=workers, finished=1000 * second, runSeconds=3.2 * second) == 4


def stream_of_quick_jobs(pool, *, a_second, slot_seconds):
    """Yields each second's wait. As on a real worker, a job counts as 1.5 ms, and as 2.5 ms of busy time."""
    waiting, finished, busy = 0, 0, defaultdict(float)
    for second in range(600):
        pods = range(pool.replicas)
        done = min(waiting + a_second, round(len(pods) / slot_seconds))
        waiting, finished = waiting + a_second - done, finished + done
        for pod in pods:
            busy[pod] += 0.0025 * done / len(pods)
        workers = [process(pod, busySeconds=busy[pod]) for pod in pods]
        pool.see(second, workers=workers, waiting=waiting, finished=finished, runSeconds=0.0015 * finished)
        yield waiting / a_second


@pytest.mark.parametrize(
    ("slot_seconds", "pods"), [(0.008, range(4, 8)), (0.04, range(20, 30)), (0.0025, [2, 3])]
)
def test_the_time_that_it_takes_to_replace_a_jobs_process_counts_as_work(slot_seconds, pods):
    pool = Scaled(replicas=1)
    waits = list(stream_of_quick_jobs(pool, a_second=500, slot_seconds=slot_seconds))
    assert max(waits) <= 5
    assert max(waits[60:]) == 0
    assert pool.replicas in pods


@pytest.mark.parametrize("queue", [{"waiting": 5}, {"waiting": 5000, "flow": {"rate": "100/s"}}])
def test_slots_that_are_empty_for_want_of_jobs_that_may_start_do_not_count_as_work(queue):
    pool = Scaled(replicas=4)
    for second in range(5):
        workers = [process(pod, busySeconds=0.025 * second) for pod in range(4)]
        pool.see(second, workers=workers, finished=100 * (second + 1), runSeconds=0.1 * (second + 1), **queue)
    assert pool.memory.meter.busy_slots == pytest.approx(0.1)


def test_a_steady_stream_of_delayed_jobs_is_not_counted_twice():
    pool = Scaled(replicas=4)
    for second in range(100):
        workers = [process(pod, busySeconds=0.9 * second) for pod in range(4)]
        due = [n / 9 for n in range(1, 541)]
        assert (
            pool.see(second, workers=workers, due=due, finished=9 * second + 9, runSeconds=3.6 * second + 3.6)
            == 4
        )


def test_a_due_job_gets_a_pod_beside_the_one_that_a_long_job_fills():
    pool = Scaled(replicas=1)
    assert pool.see(workers=[process(0, running=1)], running=1, due=[30], **each_took(2)) == 2


def test_a_quick_job_is_not_left_waiting_behind_a_long_one():
    pool = Scaled(replicas=1)
    for second in range(2):
        pool.see(
            second,
            workers=[process(0, running=1, busySeconds=second)],
            running=1,
            waiting=1,
            **each_took(0.001),
        )
    assert pool.replicas == 2


def test_working_off_a_backlog_starts_no_more_pods():
    pool = Scaled()
    assert pool.see(waiting=120, **each_took(1)) == 20
    for second in range(1, 6):
        workers = [process(pod, running=1, busySeconds=second) for pod in range(20)]
        done = {"finished": 1000 + 20 * second, "runSeconds": 1000 + 20 * second}
        assert pool.see(second, workers=workers, running=20, waiting=100 - 20 * second, **done) == 20


def test_bursts_within_the_delay_keep_the_pods_and_quiet_ends_them():
    pool = Scaled()
    assert {pool.see(second, waiting=0 if second % 45 else 60) for second in range(240)} == {10}
    assert (pool.see(284), pool.see(285)) == (10, 0)


def test_a_restarted_operator_waits_out_the_delay_before_it_scales_down():
    pool = Scaled(replicas=5)
    assert (pool.see(1000), pool.see(1059), pool.see(1060)) == (5, 5, 0)


def test_the_limits_hold_and_are_named():
    pool = Scaled(replicas=9, minReplicas=2, maxReplicas=3, scaleDownDelaySeconds=10)
    assert pool.see(0) == 3
    assert pool.reason.endswith("(maxReplicas)")
    assert (pool.see(10), pool.reason) == (2, "no jobs (minReplicas)")


def test_a_pool_at_its_minimum_does_not_blame_the_delay():
    pool = Scaled(replicas=1, minReplicas=1)
    assert (pool.see(0), pool.reason) == (1, "no jobs (minReplicas)")


def test_two_pools_on_one_queue_share_its_jobs_unless_one_is_suspended():
    other = {"name": "other", "autoscaling": {"maxReplicas": 100}}
    assert Scaled(others=[other]).see(waiting=120) == 10
    assert Scaled(others=[other | {"suspend": True}]).see(waiting=120) == 20


def test_rq_suspend_causes_no_scale_up():
    pool = Scaled(replicas=1)
    assert (pool.see(waiting=5000, due=[1] * 50, suspended=True), pool.reason[:15]) == (1, "RQ is suspended")


def test_a_pod_that_drains_in_a_rollout_is_no_demand():
    workers = [process(0, running=1), process("terminating", running=1)]
    assert Scaled(replicas=1).see(workers=workers, running=2) == 1


def test_counters_and_a_clock_that_start_again_do_no_harm():
    pool = Scaled()
    assert pool.see(100, waiting=50, **each_took(5)) == 25
    assert pool.see(40, waiting=50) == 25


@pytest.mark.parametrize(("replicas", "held"), [(0, 1), (7, 7)])
def test_a_failed_reading_holds_the_pool_with_at_least_one_pod(replicas, held):
    assert Scaled(replicas=replicas).decide(FailedReading("TimerUnreachable", "")) == held


def test_a_queue_that_the_timer_does_not_report_yet_is_not_taken_for_empty():
    pool = Scaled(replicas=3, scaleDownDelaySeconds=0, pool={"queues": ["new"]})
    assert pool.decide(reading(resource().spec)) == 3


def test_a_suspended_pool_heads_for_zero_and_one_left_to_an_hpa_stays():
    assert Scaled(replicas=3, minReplicas=2, pool={"suspend": True}).see(waiting=5000) == 0
    assert Scaled(replicas=3, enabled=False).see(waiting=5000) == 3


def test_a_pool_with_no_lead_does_not_inflate_one_with_steady_delayed_work():
    def pods(*others):
        pool = Scaled(replicas=40, others=others)
        for second in range(15):
            workers = [process(pod, running=1, busySeconds=second) for pod in range(40)]
            done = {"finished": 1000 + 10 * second, "runSeconds": 4000 + 40 * second}
            pool.see(second, workers=workers, running=40, due=[n / 10 for n in range(1, 601)], **done)
        return pool.replicas

    assert pods({"name": "other", "queues": ["other"], "autoscaling": {"leadSeconds": 0}}) == pods() == 40


@pytest.mark.parametrize("seed", range(30))
def test_pools_on_other_queues_change_no_decision(seed):
    rng = random.Random(seed)

    def autoscaling():
        lead = rng.choice([0, 1, 60, 60, rng.randint(2, 200), rng.randint(2, 3600)])
        return {"leadSeconds": lead, "targetWaitSeconds": rng.choice([0, 5, 60]), "maxReplicas": 1000}

    own = autoscaling()
    others = [
        {"name": f"p{n}", "queues": [f"q{n}"], "suspend": rng.random() < 0.2, "autoscaling": autoscaling()}
        for n in range(rng.choice([1, 1, 2, 15]))
    ]
    alone, among_others = Scaled(**own), Scaled(others=others, **own)
    seconds, ahead = rng.choice([0.1, 4, 100]), own["leadSeconds"] + 5
    for second in range(5):
        due = [rng.uniform(-1, ahead) for _ in range(100)] + [rng.uniform(0, ahead)] * rng.choice([0, 50])
        running = rng.randint(0, alone.replicas)
        workers = [process(pod, running=1, busySeconds=second) for pod in range(running)]
        done = {"finished": 10 * second + 10, "runSeconds": (10 * second + 10) * seconds}
        queues = {"default": {"due": due, "waiting": rng.choice([0, 30]), "running": running, **done}}
        alone.decide(reading(alone.spec, second, queues=queues, workers=workers))
        queues |= {each["queues"][0]: {"waiting": rng.randint(0, 999), "due": [1], **done} for each in others}
        workers.append(process("of-another-pool", running=1, busySeconds=second))
        among_others.decide(reading(among_others.spec, second, queues=queues, workers=workers))
        assert vars(among_others) | {"spec": None} == vars(alone) | {"spec": None}


def test_a_reading_from_before_an_edit_of_the_lead_still_counts():
    assert Scaled(leadSeconds=45).decide(reading(resource().spec, queues={"default": {"due": [30]}})) == 1


@pytest.mark.parametrize(("replicas", "held"), [(0, 1), (3, 3), (100, 100)])
def test_a_full_redis_adds_no_pods_beyond_one_and_is_named(replicas, held):
    pool = Scaled(replicas=replicas)
    full = {"used": 2, "limit": 1, "isFull": True}
    pool.decide(reading(pool.spec, queues={"default": {"waiting": 5000, "due": [9] * 50}}, memory=full))
    assert (pool.replicas, pool.reason) == (held, "Redis is full")


def test_with_no_lead_only_overdue_jobs_count():
    assert Scaled(leadSeconds=0).see(due=[1]) == 0
    assert Scaled(leadSeconds=0).see(due=[-1]) == 1
