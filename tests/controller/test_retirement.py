from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from rq_delayed_operator.scaling.fleet import Fleet, Mark, Pod
from rq_delayed_operator.scaling.retirement import next_step
from rq_delayed_operator.snapshot.load import ProcessLoad
from support.controller import fleet, process


def report(pod, running=0, retired=""):
    return TypeAdapter(ProcessLoad).validate_python(process(pod, running=running, retired=retired))


def advance(pool, desired, *, busy=(), seconds=range(10)):
    """Takes a step each second, with workers that echo once they are idle. Deletes no pod."""
    for now in seconds:
        processes = [
            report(pod.name, running=1) if pod.name in busy else report(pod.name, retired=pod.mark.token)
            for pod in pool.pods
            if pod.ready
        ]
        step = next_step(pool, desired, processes, now)
        pods = tuple(replace(pod, mark=step.marks.get(pod.name, pod.mark)) for pod in pool.pods)
        pool = replace(pool, replicas=step.replicas, pods=pods)
    return pool


def retiring(pool):
    return {pod.name for pod in pool.pods if pod.mark.token}


def released(pool):
    return {pod.name for pod in pool.pods if pod.mark.released_at is not None}


def test_up_is_one_step_and_patches_no_pod():
    assert next_step(fleet(2), 8, [], 0) == (8, {})


def test_the_idle_pods_go_and_the_busy_one_is_never_marked():
    pool = advance(fleet(4), 1, busy={"2"})
    assert (pool.replicas, retiring(pool), released(pool)) == (1, {"0", "1", "3"}, {"0", "1", "3"})


def test_a_retiring_pod_with_a_long_job_holds_up_no_other():
    pool = advance(fleet(4), 1, busy={"0", "1"})
    assert (pool.replicas, released(pool), len(retiring(pool))) == (2, {"2", "3"}, 3)


def test_the_replicas_wait_for_the_deletion_cost_to_be_known():
    assert [advance(fleet(2), 1, seconds=range(steps)).replicas for steps in (1, 2, 3, 4)] == [2, 2, 2, 1]


def test_an_idle_pod_is_not_released_on_the_echo_of_an_earlier_retirement():
    pool = Fleet(1, (Pod("0", mark=Mark("second")),))
    assert next_step(pool, 0, [report(0, retired="first")], 100) == (1, {})
    assert next_step(pool, 0, [], 100) == (1, {})


def test_rising_demand_takes_retiring_pods_back_before_it_starts_new_ones():
    pool = advance(fleet(4), 1, busy={"0", "1", "2", "3"})
    assert (pool.capacity, len(retiring(pool))) == (1, 3)
    pool = advance(pool, 3, busy={"0", "1", "2", "3"})
    assert (pool.replicas, pool.capacity) == (4, 3)
    pool = advance(pool, 6)
    assert (pool.replicas, retiring(pool)) == (6, set())


def test_marks_stay_until_kubernetes_has_deleted_the_released_pods():
    lowered = advance(fleet(3), 1, busy={"0"})
    assert (lowered.replicas, lowered.capacity) == (1, 1)
    assert next_step(lowered, 3, [], 20) == (3, {})


def test_a_rollout_cancels_retirements_unless_all_pods_are_to_go():
    rolling = replace(advance(fleet(2), 1, busy={"0", "1"}), rolling=True)
    assert (advance(rolling, 1).replicas, retiring(advance(rolling, 1))) == (2, set())
    assert advance(rolling, 0, busy={"1"}).replicas == 2
    assert advance(rolling, 0).replicas == 0


def test_pods_that_never_start_go_first_and_need_no_echo():
    pool = advance(Fleet(4, (Pod("0"), *(Pod(name, ready=False) for name in "123"))), 2, busy={"0"})
    assert (pool.replicas, released(pool)) == (2, {"1", "2"})


def test_a_mark_survives_being_written_to_a_pod():
    mark = Mark("token", 1766680000.125)
    assert Mark.of(mark.annotations) == mark
    assert not any(Mark().annotations.values())


@settings(max_examples=1000, derandomize=True, deadline=None)
@given(
    states=st.lists(
        st.tuples(
            st.booleans(),
            st.sampled_from([Mark(), Mark("t"), Mark("t", 0), Mark("t", 0), Mark("t", 99.5)]),
            st.sampled_from(["busy", "idle", "echoed", "echoed", "absent"]),
        ),
        max_size=4,
    ),
    missing=st.integers(0, 1),
    desired=st.integers(0, 4),
)
def test_no_pod_that_kubernetes_could_pick_has_a_worker_that_may_claim(states, missing, desired):
    pods = tuple(Pod(str(n), ready, mark) for n, (ready, mark, _) in enumerate(states))
    workers = {str(n): worker for n, (_, _, worker) in enumerate(states)}
    processes = [
        report(name, running=int(worker == "busy"), retired="t" * (worker == "echoed"))
        for name, worker in workers.items()
        if worker != "absent"
    ]
    deleted = len(pods) - next_step(Fleet(len(pods) + missing, pods), desired, processes, 100).replicas

    def rank(pod):
        return pod.ready, pod.mark.released_at != 0

    for last in sorted(map(rank, pods))[: max(0, deleted)]:
        for pod in (pod for pod in pods if rank(pod) <= last):
            assert (workers[pod.name], pod.mark.token) == ("echoed", "t") or (
                workers[pod.name] == "absent" and not pod.ready
            )
