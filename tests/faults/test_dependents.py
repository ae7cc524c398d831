"""Many dependents, many parents, and who releases them when."""

import threading

import pytest
from rq.job import Dependency, Job

from faults.checks import has_ended, kill_whole, lapse_leases
from support import jobs
from support.proxy import Cut, Proxy
from support.waiting import wait_for

# Many times what a job costs, and far below one command for each of the other parents.
COMMANDS_PER_PARENT = 200


@pytest.fixture
def children(rig):
    """No worker serves it, so it shows how often each dependent was queued."""
    return rig.stock_queue("children")


def add_dependents(queue, depends_on, count):
    """Copies one that RQ made, which is many times faster. Returns their ids."""
    first = queue.enqueue(jobs.note, "child", depends_on=depends_on)
    ids = [f"child-{number}" for number in range(count - 1)]
    score = queue.connection.zscore(f"rq:deferred:{queue.name}", first.id)
    with queue.connection.pipeline(transaction=False) as pipeline:
        for job_id in ids:
            for key in (first.key, first.dependencies_key):
                pipeline.copy(key, key.replace(first.id, job_id))
        pipeline.sadd(Job.dependents_key_for(first.dependency.id), *ids)
        pipeline.zadd(f"rq:deferred:{queue.name}", dict.fromkeys(ids, score))
        pipeline.execute()
    return [first.id, *ids]


def commands_run(rig):
    return sum(command["calls"] for command in rig.redis.info("commandstats").values())


@pytest.mark.slow
@pytest.mark.parametrize(("function", "status"), [(jobs.note, "finished"), (jobs.fail, "failed")])
def test_each_of_8100_ready_dependents_is_queued_once_while_one_stays_blocked(
    rig, queue, children, journal, function, status
):
    parent = queue.enqueue(function, "parent")
    ready = add_dependents(children, Dependency([parent], allow_failure=status == "failed"), 8100)
    never = rig.stock_queue("unserved").enqueue(jobs.note, "never")
    blocked = children.enqueue(jobs.note, "blocked", depends_on=[parent, never])
    worker = rig.worker()

    wait_for(lambda: has_ended(parent) or "Redis is unavailable" in worker.log, 90, interval=0.1)
    assert parent.get_status() == status
    wait_for(lambda: children.count >= len(ready), message="they are not all queued")
    worker.stop()

    assert sorted(children.job_ids) == sorted(ready)
    assert (blocked.get_status(), journal.names("start")) == ("deferred", ["parent"])
    assert rig.redis.zrange("rq:deferred:children", 0, -1) == [blocked.id.encode()]
    assert "Redis is unavailable" not in worker.log


@pytest.mark.slow
@pytest.mark.parametrize("heir", ["worker", "timer"])
def test_dependents_go_in_steps_and_another_process_goes_on_after_a_kill(rig, queue, children, journal, heir):
    parent = queue.enqueue(jobs.gated, "parent")
    ready = add_dependents(children, parent, 2500)
    has_begun = threading.Event()

    def cut_after_the_first_step(data):
        if has_begun.is_set() or children.count:
            has_begun.set()
            raise Cut

    with Proxy(rig.server.port, on_request=cut_after_the_first_step) as proxy:
        worker = rig.worker("--url", proxy.url)
        journal.open()
        wait_for(has_begun.is_set, 90, message="no dependent is queued")
        kill_whole(worker)
    assert children.count < len(ready), "they were all released in one step"

    if heir == "worker":
        successor = rig.worker()
    else:
        successor = rig.timer()
        lapse_leases(rig)
    wait_for(lambda: children.count >= len(ready), message="they are not all queued")
    successor.stop()

    assert sorted(children.job_ids) == sorted(ready)
    assert (parent.get_status(), journal.names("start")) == ("finished", ["parent"])


@pytest.mark.slow
@pytest.mark.parametrize("function", [jobs.note, jobs.fail])
def test_each_of_a_jobs_1000_parents_costs_a_constant_number_of_commands(rig, queue, journal, function):
    parents = queue.enqueue_many([queue.prepare_data(function, ["parent"]) for _ in range(1000)])
    child = queue.enqueue(
        jobs.note, "child", depends_on=Dependency(parents, allow_failure=function is jobs.fail)
    )
    budget = commands_run(rig) + COMMANDS_PER_PARENT * len(parents)
    worker = rig.worker("--concurrency", 50)

    wait_for(lambda: child.get_status() == "finished" or commands_run(rig) > budget, 90, interval=0.1)

    assert commands_run(rig) <= budget, f"spent on {len(journal.entries('finally'))} parents"
    worker.stop()
    assert journal.names("start") == ["parent"] * 1000 + ["child"]


@pytest.mark.parametrize("flags", [("--with-timer",), ()], ids=["timer", "no timer"])
def test_a_burst_runs_the_child_of_each_of_100_parents(rig, queue, journal, flags):
    parents = [queue.enqueue(jobs.note, "parent") for _ in range(100)]
    for number, parent in enumerate(parents):
        queue.enqueue(jobs.note, f"child-{number}", depends_on=parent)

    rig.burst("--concurrency", 8, *flags)

    ran = [name for name in journal.names("end") if name != "parent"]
    assert len(ran) == len(set(ran)) == 100


def test_a_burst_follows_a_chain_to_its_end_also_through_jobs_that_keep_no_result(rig, queue, journal):
    job = None
    for number in range(40):
        job = queue.enqueue(jobs.note, str(number), depends_on=job, result_ttl=500 * (number % 2))
    rig.burst("--concurrency", 8)
    assert journal.names("start") == [str(number) for number in range(40)]


def test_a_child_whose_parents_end_at_once_in_several_processes_is_queued_once(rig, queue, children, journal):
    parents = [queue.enqueue(jobs.gated, "parent") for _ in range(8)]
    shared = [children.enqueue(jobs.note, "child", depends_on=parents).id for _ in range(30)]
    worker = rig.worker("--processes", 2, "--concurrency", 4)
    journal.wait("start", count=8)

    journal.open()
    wait_for(lambda: children.count >= len(shared), message="they are not all queued")
    worker.stop()

    assert sorted(children.job_ids) == sorted(shared)


@pytest.mark.parametrize("count", [499, 500])
def test_a_job_is_released_though_its_finished_parents_use_up_a_step_exactly(rig, queue, children, count):
    last = queue.enqueue(jobs.note, "last")
    finished = [f"finished-{number}" for number in range(count - 1)]
    child = children.enqueue(jobs.note, "child", depends_on=last)
    with rig.redis.pipeline() as pipeline:
        for job_id in finished:
            pipeline.hset(Job.key_for(job_id), "status", "finished")
        pipeline.sadd(child.dependencies_key, *finished).execute()
    rig.burst()
    assert children.job_ids == [child.id]
