"""RQ's features, one scenario each. A scenario adds jobs, and says how each ends under `rq worker`.

It runs up to its first `yield` before the worker starts. It yields conditions, and goes on once they hold.
"""

from datetime import timedelta

import rq
from rq import Callback, Repeat, Retry
from rq.command import send_stop_job_command
from rq.group import Group
from rq.job import Dependency

from compat import actions
from rq_delayed.rq_adapter.versions import RQ_VERSION
from support import jobs
from support.jobs import ODD_ID, fail, fail_once, gated, note

SOON, LATER = timedelta(seconds=1), timedelta(seconds=1000)
CALLBACKS = {
    "on_success": Callback(jobs.on_success),
    "on_failure": Callback(jobs.on_failure),
    "on_stopped": Callback(jobs.on_stopped),
}
SCENARIOS = []


def scenario(play):
    SCENARIOS.append(play)
    return play


def scenario_from_rq(*version):
    return scenario if version <= RQ_VERSION else lambda play: play


@scenario
def results(stage):
    for action in (note, actions.nothing, actions.falsy, actions.large, actions.unserializable):
        stage.add(action, "finished")


@scenario
def failures(stage):
    stage.add(fail, "failed")
    stage.add(actions.leave, "failed")


@scenario
def timeout(stage):
    stage.add(gated, "failed", job_timeout=1, **CALLBACKS)


@scenario
def ttls(stage):
    stage.add(note, None, result_ttl=0)
    stage.add(note, "finished", result_ttl=-1, ttl=1000)
    stage.add(note, "finished", result_ttl=2000, ttl=1000)
    stage.add(fail, "failed", failure_ttl=3000, ttl=1000)
    stage.add(fail, "failed", failure_ttl=-1)
    stage.add(actions.keep_its_result, "finished")


@scenario
def at_front(stage):
    stage.keeps_order = True
    stage.add(note, "finished")
    stage.add(note, "finished", at_front=True)
    if RQ_VERSION >= (2, 8):
        stage.add(fail_once, "finished", retry=Retry(1, enqueue_at_front=True), at_front=True)
    stage.add(fail_once, "finished", retry=Retry(1), at_front=True)


@scenario
def given_retries(stage):
    stage.add(fail, "failed", retry=Retry(2), **CALLBACKS)
    stage.add(fail_once, "finished", retry=Retry(2, interval=1))
    stage.add(fail, "scheduled", retry=Retry(2, interval=[0, 1000]))
    stage.add(actions.give_up_its_retries, "failed", retry=Retry(2))


@scenario
def returned_retries(stage):
    stage.add(actions.ask_for_retries, "failed", **CALLBACKS)
    stage.add(actions.ask_for_retries, "failed", retry=Retry(1))
    stage.add(actions.ask_for_one_retry, "finished")
    stage.add(actions.ask_for_a_later_retry, "scheduled")


@scenario
def repeats(stage):
    stage.add(note, "finished", repeat=Repeat(2), runs=3)
    stage.add(note, "finished", repeat=Repeat(1, interval=1), runs=2)
    if RQ_VERSION >= (2, 8):  # before that, RQ leaves a job that waits to repeat with its last status
        stage.add(note, "scheduled", repeat=Repeat(2, interval=1000), result_ttl=0)
    stage.add(fail, "failed", repeat=Repeat(2))


@scenario
def dependencies(stage):
    first = stage.add(note, "finished")
    second = stage.add(note, "finished", depends_on=first)
    both = stage.add(note, "finished", depends_on=[first, second])
    stage.add(note, "finished", depends_on=Dependency([both], enqueue_at_front=True))


@scenario
def many_dependencies(stage):
    stage.add(note, "finished", depends_on=[stage.add(note, None, result_ttl=0) for _ in range(4)])


@scenario
def failed_dependency(stage):
    parent = stage.add(fail, "failed", retry=Retry(1))
    stage.add(note, "deferred", depends_on=parent)
    stage.add(note, "finished", depends_on=Dependency([parent], allow_failure=True))


@scenario
def dependent_added_by_its_parent(stage):
    stage.add(actions.enqueue_a_dependent, "finished")
    stage.expect("child", "finished")


@scenario
def groups(stage):
    group = Group.create(stage.redis, name=stage.name)
    stage.add(note, "finished", group=group)
    stage.add(fail, "failed", group=group)
    stage.add(note, None, group=group, result_ttl=0)


@scenario
def callbacks(stage):
    stage.add(note, "finished", **CALLBACKS)
    looking, raising = Callback(actions.look_from_callback), Callback(actions.raise_in_callback)
    stage.add(note, "finished", on_success=looking)
    stage.add(fail, "failed", on_failure=looking)
    stage.add(note, "failed", **CALLBACKS | {"on_success": raising})
    stage.add(fail, "failed", on_failure=raising)
    stage.add(note, "failed", on_success=Callback("compat.actions.missing"))


@scenario_from_rq(2, 10)
def webhooks(stage):
    hooks = [rq.Webhook(f"{stage.url}/{status}", status, method="POST") for status in ("finished", "failed")]
    stage.add(fail_once, "finished", webhooks=hooks, retry=Retry(1))
    stage.add(fail, "failed", webhooks=hooks)


@scenario
def meta_and_the_current_job(stage):
    stage.add(actions.describe_itself, "finished", meta={"given": 1}, ttl=1000)
    stage.add(actions.save_meta, "finished", meta={"given": 1})
    stage.add(actions.save_meta_and_fail, "failed")
    stage.add(actions.save_itself, "finished")


@scenario
def delays(stage):
    stage.add(note, "finished", delay=SOON, at_front=True)
    stage.add(note, "scheduled", delay=LATER)


@scenario_from_rq(2, 8)
def unique(stage):
    stage.add(note, "finished", unique=True)


def odd_ids(stage):
    first = stage.add(note, "finished", suffix=ODD_ID, **CALLBACKS)
    stage.add(fail, "failed", suffix=ODD_ID, depends_on=first, retry=Retry(1, interval=1))
    stage.add(actions.describe_itself, "finished", suffix=ODD_ID, delay=SOON)


if RQ_VERSION < (2, 8):
    scenario(odd_ids)


@scenario
def cancel(stage):
    stage.add(note, "canceled").cancel()
    stage.add(note, "canceled", delay=SOON).cancel()
    stage.add(note, None).delete()
    parent = stage.add(note, "finished")
    stage.add(note, "canceled", depends_on=parent).cancel()


@scenario
def requeue(stage):
    job = stage.add(fail_once, "finished")
    yield lambda: job.get_status() == "failed"
    if job in stage.queue.failed_job_registry:
        job.requeue()
    else:  # --disable-default-exception-handler
        job.refresh()
        stage.queue.enqueue_job(job)


@scenario
def stop_command(stage):
    job = stage.add(gated, "stopped", retry=Retry(1), **CALLBACKS)
    if RQ_VERSION >= (2, 8):  # before that, RQ runs a stopped job's dependents. We never do
        stage.add(note, "deferred", depends_on=job)
    yield lambda: stage.journal.entries("start", job.id)
    send_stop_job_command(stage.redis, job.id, stage.queue.serializer)


@scenario_from_rq(3, 0)
def stop_execution_command(stage):
    job = stage.add(gated, "stopped", **CALLBACKS)
    yield lambda: stage.journal.entries("start", job.id) and job.get_executions()
    rq.command.send_stop_execution_command(stage.redis, job.id, job.get_executions()[0].id)


@scenario_from_rq(3, 0)
def rate_limit(stage):
    limit = rq.RateLimit(stage.name, concurrency=1)
    stage.add(note, "finished", rate_limit=limit)
    stage.add(fail, "failed", rate_limit=limit, retry=Retry(1))
    stage.add(fail_once, "finished", rate_limit=limit, retry=Retry(1, interval=1))
    stage.add(note, None, rate_limit=limit, result_ttl=0)
    stage.add(note, "finished", rate_limit=limit, delay=SOON)
