"""The checker objects to each wrong end of an untidy job. A sound run's records are spoilt to show it."""

import json
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from chaos.stage import Stage
from chaos.workload import Spec

pytestmark = pytest.mark.slow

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
    lines, specs = journal.read_text(), list(sound_run.specs)
    yield sound_run
    redis.flushall()
    for key, expiry, value in keys:
        if value:
            redis.restore(key, max(expiry, 0), value, absttl=True)
    journal.write_text(lines)
    sound_run.specs = specs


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


CASES = {
    "a repeat is missing": (command("XTRIM", "rq:results:job-5", "MAXLEN", 2), "wrong outcome"),
    "a returned retry is not recorded": (command("XTRIM", "rq:results:job-4", "MAXLEN", 1), "wrong outcome"),
    "a retry is spent with no run": (entries("start", "retried", lambda run: [run] * run["step"]), "lost"),
    "a retry does not wait": (entries("start", "retried", sooner(60, step=1)), "early"),
    "a child does not wait": (entries("end", "failing", lambda end: [end | {"time": 2e10}]), "early"),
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
}


@pytest.mark.parametrize(("spoil", "problem"), CASES.values(), ids=CASES)
def test_the_checker_objects_when(stage, spoil, problem):
    spoil(stage)

    assert stage.report().problems.keys() == {problem}
