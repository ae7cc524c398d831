from scaling.keda import Keda
from scaling.ours import Operator
from scaling.simulation import Simulation
from scaling.traces import Job, Trace, replay_trace

POOL = {"terminationGracePeriodSeconds": 30, "autoscaling": {"minReplicas": 0, "maxReplicas": 20}}


def simulation(*jobs, seconds=1000):
    return Simulation(Trace("test", seconds, list(jobs), POOL), pod_start_seconds=10)


def test_keda_at_its_defaults_polls_doubles_and_cools_down_as_documented():
    keda = simulation(*[Job(1, 10, False)] * 200)
    keda.run(Keda())
    assert [keda.pods_each_second[second] for second in (29, 30, 45, 60, 75)] == [0, 1, 5, 10, 20]
    last_active = max(keda.waits.values()) // 30 * 30
    assert keda.pods_each_second[int(last_active) + 300] > 0 == keda.pods_each_second[int(last_active) + 331]


def test_a_job_past_the_grace_period_is_interrupted_under_keda_but_not_under_the_operator():
    keda, ours = (simulation(Job(1, 600, False), seconds=700) for _ in range(2))
    assert keda.run(Keda()).interrupted == 1
    assert (ours.run(Operator(ours)).interrupted, ours.finished, ours.pods_each_second[-1]) == (0, 1, 0)


def test_the_operator_has_pods_ready_for_scheduled_jobs():
    ours = simulation(*(Job(100 + n / 50, 0.2, True) for n in range(1000)), seconds=200)
    assert ours.run(Operator(ours)).p99_wait == 0


def test_a_seed_gives_one_trace():
    assert replay_trace(1) == replay_trace(1) != replay_trace(2)
