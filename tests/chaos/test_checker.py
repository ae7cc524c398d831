"""The checker objects to each wrong end of an untidy job. A sound run's records are spoilt to show it."""

import json
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from chaos.faults import Fault
from chaos.kinds import LASTING, UNWINDING, Kind
from chaos.rules import Pause
from chaos.stage import Stage
from chaos.workload import HELD, WITHDRAWALS, Spec

pytestmark = pytest.mark.slow

LATER = 2e10
FAILING = Spec(name="job-0", plan="fail", has_callbacks=True, failure_callback_raises=True)
SPECS = {
    "failing": FAILING,
    "blocked": Spec(name="job-1", parents=(FAILING,), allows_failure=False, is_blocked=True),
    "child": Spec(name="job-2", parents=(FAILING,)),
    "retried": Spec(name="job-3", plan="retry", interval=1),
    "asking": Spec(name="job-4", plan="ask for a retry"),
    "repeating": Spec(name="job-5", plan="repeat"),
    "rebooking": Spec(name="job-6", plan="rebook and raise", has_callbacks=True),
    "large": Spec(name="job-7", payload_size=100_000, result_size=100_000),
    "for ever": Spec(name="job-8", ttl=sys.maxsize),
    "float": Spec(name="job-9", ttl=200_000.1),
    "gone": Spec(name="job-10", ttl=0),
    "snoozing": Spec(name="job-11", plan="snooze its key", key="a", interval=1),
    "replaced": Spec(name="", debounce="x", call=1, delay=0),
    "last call": Spec(name="", debounce="x", call=2, delay=0),
    "other name": Spec(name="", debounce="y", call=3, delay=0),
    **{
        way: Spec(name=f"job-2{n}", queue=HELD, key="a", withdrawn_by=way)
        for n, way in enumerate(WITHDRAWALS)
    },
    # Enough to break a key's limit with the first ones, and the queue's with the others and one of those.
    **{f"limited {n}": Spec(name=f"job-3{n}", queue="limited", key="a" if n < 2 else None) for n in range(6)},
    **{
        f"metered {n}": Spec(name=f"job-4{n}", queue="metered", key="a" if n < 7 else None) for n in range(37)
    },
}


@pytest.fixture(scope="module")
def sound_run(tmp_path_factory):
    with closing(Stage(tmp_path_factory.mktemp("sound"), seed=1, workers=[()], timers=1)) as stage:
        stage.enqueue(list(SPECS.values()))
        for service in stage.timers + stage.workers:
            service.start()
        report = stage.verdict()
        assert not report.problems, str(report)
        yield stage


@pytest.fixture
def stage(sound_run):
    """The sound run, which is put back as it was afterwards."""
    redis, journal = sound_run.rig.redis, sound_run.rig.folder / "journal"
    keys = [(key, redis.pexpiretime(key), redis.dump(key)) for key in redis.scan_iter()]
    lines, specs, kinds = journal.read_text(), list(sound_run.specs), dict(sound_run.kinds)
    yield sound_run
    redis.flushall()
    for key, expiry, value in keys:
        if value:
            redis.restore(key, max(expiry, 0), value, absttl=True)
    journal.write_text(lines)
    sound_run.specs, sound_run.kinds = specs, kinds
    sound_run.rules.pauses.clear()
    sound_run.workers[0].faults.clear()


def command(*words):
    return lambda stage: stage.rig.redis.execute_command(*words)


def entries(event, job, change):
    """`change` gives the entries that replace one."""

    def rewrite(stage):
        file, kept = stage.rig.folder / "journal", []
        for entry in map(json.loads, file.read_text().splitlines()):
            kept += change(entry) if (entry["event"], entry["name"]) == (event, SPECS[job].name) else [entry]
        file.write_text("".join(json.dumps(entry) + "\n" for entry in kept))

    return rewrite


def expecting(job, **changes):
    def change(stage):
        stage.specs = [replace(spec, **changes) if spec is SPECS[job] else spec for spec in stage.specs]

    return change


def twice(entry):
    return [entry, entry | {"token": "another"}]


def sooner(seconds, step):
    return lambda entry: [entry | {"time": entry["time"] - seconds * (entry["step"] == step)}]


def at_once(*jobs, moments=("time",)):
    """Moves their runs to one second, long after they were due."""

    def move(stage):
        for job in jobs:
            entries("start", job, lambda run: [run | dict.fromkeys(moments, LATER)])(stage)
            entries("end", job, lambda end: [end | {"time": LATER + 1}])(stage)

    return move


def numbered(queue, first, last):
    return [f"{queue} {number}" for number in range(first, last + 1)]


def overlap_two_runs_of_a_name(stage):
    at_once("last call", "other name")(stage)
    expecting("other name", debounce="x")(stage)


def run_a_withdrawn_job(stage):
    entries("start", "gone", lambda run: [run, run | {"name": SPECS["cancel"].name}])(stage)


def calling(worker, kind):
    return lambda stage: stage.kinds.update({worker: kind})


CASES = {
    "a kind of process runs nothing": (calling("worker-1", Kind(UNWINDING)), "not covered"),
    "a lasting process does not last": (calling("worker-0", Kind(LASTING)), "not covered"),
    "a job is run by the wrong code": (
        entries("start", "large", lambda run: [run | {"is_release": True}]),
        "wrong code",
    ),
    "a job's own process has run another": (
        entries("start", "large", lambda run: [run | {"earlier_runs": 1}]),
        "shared a process",
    ),
    "a job that is to be killed is unwound": (
        entries("end", "large", lambda end: [end, end | {"event": "unwound", "by": "Interrupted()"}]),
        "unwound",
    ),
    "a repeat is missing": (command("XTRIM", "rq:results:job-5", "MAXLEN", 2), "wrong outcome"),
    "a returned retry is not recorded": (command("XTRIM", "rq:results:job-4", "MAXLEN", 1), "wrong outcome"),
    "a retry is spent with no run": (entries("start", "retried", lambda run: [run] * run["step"]), "lost"),
    "a retry does not wait": (entries("start", "retried", sooner(60, step=1)), "early"),
    "a child does not wait": (entries("end", "failing", lambda end: [end | {"time": LATER}]), "early"),
    "a child is left waiting": (command("HSET", "rq:job:job-2", "status", "deferred"), "stuck"),
    "a blocked job is released": (command("HSET", "rq:job:job-1", "status", "queued"), "stuck"),
    "a job is not in its registry": (command("ZREM", "rq:failed:default", "job-0"), "wrong registry"),
    "an old run deletes the new job": (command("DEL", "rq:job:job-6"), "lost"),
    "an old run records": (command("XADD", "rq:results:job-6", "*", "type", 2), "recorded twice"),
    "a rebooked job runs again": (entries("start", "rebooking", twice), "unexplained run"),
    "an old run's error is not reported": (
        entries("callback", "rebooking", lambda call: [call] * (call["kind"] == "success")),
        "callback missed",
    ),
    "a callback has no run": (entries("callback", "failing", twice), "wrong callback"),
    "a callback's error replaces another": (
        expecting("failing", failure_callback_raises=False),
        "wrong error",
    ),
    "a payload is cut": (expecting("large", payload_size=100_001), "damaged"),
    "a result is cut": (expecting("large", result_size=100_001), "damaged"),
    "for ever ends": (command("EXPIRE", "rq:results:job-8", 86400), "wrong ttl"),
    "a float is rounded the wrong way": (expecting("float", ttl=200_001.1), "wrong ttl"),
    "a float is stored": (command("HSET", "rq:job:job-9", "result_ttl", 200_000.1), "wrong ttl"),
    "a job outlives a ttl of 0": (expecting("asking", ttl=0), "kept"),
    "a job with a ttl of 0 never ran": (entries("start", "gone", lambda run: []), "lost"),
    "an attempt is not counted": (command("HINCRBY", "rq:dq:v1:stats:default", "failed", -1), "miscounted"),
    "a job is called missing": (command("HINCRBY", "rq:dq:v1:stats:default", "missing", 1), "miscounted"),
    "a job is kept for ever": (command("PERSIST", "rq:job:job-5"), "leaked key"),
    "a release is left half done": (command("SET", "rq:dq:v1:dependents:job-0", 1, "EX", 600), "leaked key"),
    "a staged value never expires": (command("SET", "rq:dq:v1:staged:job-7", 1), "leaked key"),
    "a queue runs too many": (at_once(*numbered("limited", 1, 5)), "over a limit"),
    "a key runs too many": (at_once(*numbered("limited", 0, 1)), "over a limit"),
    "a queue starts too many": (at_once(*numbered("metered", 6, 36), moments=["claimed"]), "over a limit"),
    "a key starts too many": (at_once(*numbered("metered", 0, 6), moments=["claimed"]), "over a limit"),
    "two runs of a debounce overlap": (overlap_two_runs_of_a_name, "over a limit"),
    "a pause is ignored": (lambda stage: stage.rules.pauses.append(Pause("limited", 0, LATER)), "not paused"),
    "a snooze does not wait": (entries("start", "snoozing", sooner(60, step=1)), "early"),
    "a snooze is not counted": (command("HDEL", "rq:dq:v1:stats:default", "snoozed"), "miscounted"),
    "an earlier call runs": (
        entries("start", "last call", lambda run: [run | {"call": 1}]),
        "last call lost",
    ),
    "the last call never runs": (entries("start", "last call", lambda run: []), "lost"),
    "a withdrawn job runs": (run_a_withdrawn_job, "early"),
    "a deleted job comes back": (command("HSET", "rq:job:job-21", "dq:v1:place", 1), "leaked key"),
    "a slot leaks": (command("HSET", "rq:dq:v1:slots:limited", "job-30:1", "lease a"), "leaked key"),
    "a key's count leaks": (command("HSET", "rq:dq:v1:running:limited", "a", 1), "leaked key"),
    "a lane keeps a withdrawn job": (command("ZADD", "rq:dq:v1:lane:4:held:a", 1, "job-20"), "leaked key"),
    "a key's state never expires": (command("SET", "rq:dq:v1:key-state:7:metered:a", 1), "leaked key"),
    "a debounce is remembered": (command("HSET", "rq:dq:v1:debounce-calls:default", "x", 1), "leaked key"),
}


@pytest.mark.parametrize(("spoil", "problem"), CASES.values(), ids=CASES)
def test_the_checker_objects_when(stage, spoil, problem):
    spoil(stage)

    assert stage.report().problems.keys() == {problem}


@pytest.mark.parametrize(("killed_at", "problems"), [(LATER - 0.1, set()), (LATER + 0.1, {"over a limit"})])
def test_a_run_counts_towards_a_limit_until_a_fault_may_have_taken_its_lease(stage, killed_at, problems):
    at_once(*numbered("limited", 0, 1))(stage)
    kill = Fault(target="worker-0", kind="sigkill", start=killed_at, end=LATER + 1, takes_jobs_at=killed_at)
    stage.workers[0].faults.append(kill)

    assert stage.report().problems.keys() == problems
