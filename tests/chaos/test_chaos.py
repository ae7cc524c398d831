import time
from contextlib import closing

import pytest

from chaos import app
from chaos.kinds import FLAGS, KILLING, LASTING, UNWINDING
from chaos.plans import PLANS
from chaos.stage import Stage
from chaos.workload import ODD_TTLS, WITHDRAWALS, Spec
from support.releases import LAST
from support.waiting import wait_for

pytestmark = pytest.mark.slow

# Each is a list of (script, text, what replaces it).
HAND_BACK = "function hand_back.some(lease, given, cause, detail)"
NO_HAND_BACK = [("leases/hand_back.lua", HAND_BACK, f"{HAND_BACK} given = {{}}")]
OWNERSHIP = "queues[i] and executions.judge(lease, job, job.score, is_plain) or 'unknown'"
NO_OWNERSHIP_CHECK = [
    (
        "leases/hand_back.lua",
        "call('UNLINK', lease.key, dq .. 'stops:' .. id)",
        "call('HDEL', lease.key, 'closing')",
    ),
    (
        "jobs/commit.lua",
        OWNERSHIP,
        "'owned' job.queue = 'default'",
    ),
]
NO_WAIT_UNTIL_DUE = [("jobs/promotion.lua", "clock[1], exact(now),", "clock[1], '+inf',")]
NO_COUNT_OF_MISSED_RUNS = [
    ("schedules/plans.lua", "if missed == 0 then return end", "if missed then return end")
]


@pytest.fixture
def stage(tmp_path):
    with closing(Stage(tmp_path, seed=1, workers=[(), ()], timers=1)) as stage:
        yield stage


def mutate(stage, mutation):
    for script, old, new in mutation:
        path = stage.package / "store" / script
        source = path.read_text()
        assert source.count(old) == 1, f"{script} has changed, and this mutation must follow it"
        path.write_text(source.replace(old, new))


def hold_a_job_on_the_first_worker(stage):
    stage.timers[0].start()
    stage.workers[0].start()
    stage.enqueue([Spec(name="job-0", function=app.gated, seconds=60)])
    [run] = stage.rig.journal.wait("start")
    stage.workers[1].start()
    return run.pid


@pytest.mark.timeout(300)
def test_a_short_storm_of_faults_breaks_no_promise(tmp_path):
    with closing(Stage(tmp_path, seed=1)) as stage:
        stage.storm(jobs=3000, faults=26, seconds=18)
        report = stage.verdict()

    assert not report.problems, str(report)
    assert report.faults.total() >= 26
    habits = {"large payload", "large result", "failure callback raises", "blocked by a failure"}
    habits |= {"with a key", "debounced", "replaced by a later call"}
    habits |= {f"withdrawn by {way}" for way in WITHDRAWALS}
    assert report.pauses > 0
    assert report.batches["on_complete"] > report.batches["on_success"] > 0
    assert min(report.schedules[kind] for kind in ("runs", "edit", "retime", "delete")) > 0
    assert len(report.peaks) == 5  # each kind of limit had runs to check
    assert report.jobs.keys() >= {*PLANS, *(f"ttl {ttl}" for ttl in ODD_TTLS), *habits}
    assert report.runs.keys() == {KILLING, UNWINDING, LASTING}


@pytest.mark.timeout(300)
def test_a_short_storm_breaks_no_promise_when_half_of_the_processes_are_the_last_release(tmp_path):
    with closing(Stage(tmp_path, seed=1, release=LAST)) as stage:
        stage.storm(jobs=3000, faults=26, seconds=18)
        report = stage.verdict()

    assert not report.problems, str(report)
    assert report.faults.total() >= 26
    assert report.runs.keys() == {KILLING, UNWINDING, LASTING, f"{LASTING} at {LAST}"}


@pytest.mark.parametrize(("kind", "end"), [(KILLING, "killed"), (UNWINDING, "unwound"), (LASTING, "unwound")])
def test_the_report_says_how_the_end_of_the_grace_period_cut_a_job_short(tmp_path, kind, end):
    with closing(Stage(tmp_path, seed=1, workers=[FLAGS[kind]] * 2, timers=1)) as stage:
        hold_a_job_on_the_first_worker(stage)
        stage.rig.journal.open("worker-1")
        stage.workers[0].sigterm()
        stage.rig.journal.open()
        report = stage.verdict()

    assert (report.problems, report.extra_runs) == ({}, {"sigterm": 1})
    assert (report.runs, report.cut_short) == ({kind: 2}, {f"{kind}, {end}": 1})


@pytest.mark.parametrize("mutation", [[], NO_HAND_BACK], ids=["as it is", "mutated"])
def test_the_checker_finds_a_stuck_job_only_if_hand_back_is_removed(stage, mutation):
    mutate(stage, mutation)
    pid = hold_a_job_on_the_first_worker(stage)

    stage.workers[0].sigkill_job_process(pid)
    wait_for(lambda: "died" in stage.workers[0].process.log)
    stage.rig.journal.open()

    if mutation:
        assert {"stuck", "leaked key"} <= stage.verdict(stuck_seconds=2).problems.keys()
    else:
        report = stage.verdict()
        assert (report.problems, report.extra_runs) == ({}, {"sigkill_job_process": 1})


@pytest.mark.parametrize("mutation", [[], NO_OWNERSHIP_CHECK], ids=["as it is", "mutated"])
def test_the_checker_finds_two_results_only_if_the_ownership_check_is_removed(stage, mutation):
    mutate(stage, mutation)
    hold_a_job_on_the_first_worker(stage)

    def let_the_other_worker_finish_it():
        stage.rig.journal.open()
        wait_for(lambda: stage.rig.redis.exists("rq:results:job-0"))

    stage.workers[0].long_freeze(meanwhile=let_the_other_worker_finish_it)
    report = stage.verdict()

    if mutation:
        assert "recorded twice" in report.problems
    else:
        assert (report.problems, report.extra_runs) == ({}, {"long_freeze": 1})


def test_the_checker_finds_a_second_run_that_only_another_workers_fault_could_explain(stage):
    pid = hold_a_job_on_the_first_worker(stage)

    stage.workers[1].sigkill_job_process()
    stage.workers[0].cut_replies()
    stage.workers[0].sigkill_job_process(pid)
    stage.workers[0].faults.pop()  # as if the process had died by itself
    stage.rig.journal.wait("start", count=2)
    stage.rig.journal.open()

    assert stage.verdict().problems.keys() == {"unexplained run"}


def test_the_checker_finds_a_job_that_ran_early(stage):
    mutate(stage, NO_WAIT_UNTIL_DUE)
    stage.enqueue([Spec(name="job-0", delay=3600)])
    for service in stage.timers + stage.workers:
        service.start()

    assert stage.verdict().problems.keys() == {"early"}


@pytest.mark.parametrize("mutation", [[], NO_COUNT_OF_MISSED_RUNS], ids=["as it is", "mutated"])
def test_the_checker_finds_a_missed_run_only_if_it_is_not_counted(stage, mutation):
    mutate(stage, mutation)
    stage.schedules.step()
    away_until = time.time() + 3
    wait_for(lambda: time.time() > away_until)  # the outage's length
    stage.enqueue([Spec(name="job-0")])
    for service in stage.timers + stage.workers:
        service.start()
    wait_for(lambda: stage.rig.redis.llen("rq:queue:recurring") > 30)

    assert stage.verdict().problems.keys() == ({"missed with no count"} if mutation else set())
