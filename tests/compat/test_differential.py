"""Runs the same jobs under `rq worker` and under ours, and compares all that they leave behind."""

import signal
from contextlib import ExitStack, closing
from pprint import pformat

import pytest
from rq.serializers import JSONSerializer

from compat.actions import KINDS
from compat.receiver import Receiver
from compat.scenarios import SCENARIOS
from compat.stage import EVENTS, Stage
from support.kinds import CONCURRENT, LASTING, OWN
from support.rig import Rig
from support.waiting import wait_for

THROUGH_RQ = ("--worker-class", "support.apps.WrappingWorker")
HANDLERS = [
    f"--exception-handler=support.apps.{name}"
    for name in ("handle_and_pass_on", "handle_and_stop", "never_reached")
]
# Ours, or of a worker that has left.
UNCOMPARED_KEYS = ("rq:dq:", "rq:worker:", "rq:scheduler", "rq:clean_")


class Run:
    def __init__(self, stack, folder, kind, queue_options):
        folder.mkdir()
        self.rig = stack.enter_context(closing(Rig(folder)))
        receiver = stack.enter_context(Receiver())
        self.stages = [Stage(self.rig, receiver, scenario, kind, **queue_options) for scenario in SCENARIOS]
        self._unfinished = dict.fromkeys(self.stages)

    def start(self, launch, *flags):
        self.worker = launch("worker", "--with-scheduler", *flags, *(stage.name for stage in self.stages))

    def advance(self):
        assert self.worker.alive
        self._unfinished = {stage: lack for stage in self._unfinished if (lack := stage.advance())}
        return list(self._unfinished.values())

    def outcome(self):
        keys = {key.decode() for key in self.rig.redis.scan_iter(count=10_000)}
        keys = {key for key in keys if not key.startswith(UNCOMPARED_KEYS)}
        events = [entry for event in EVENTS for entry in self.rig.journal.entries(event)]
        found = dict.fromkeys(keys, "exists")
        for stage in self.stages:
            found |= stage.outcome(keys, events)
        return found

    def orders(self):
        return [stage.order() for stage in self.stages if stage.keeps_order]


def differences(theirs, ours, path=()):
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for key in sorted(theirs | ours, key=str):
            yield from differences(theirs.get(key), ours.get(key), (*path, key))
    elif theirs != ours:
        yield f"{path}\n  rq worker: {pformat(theirs)[:800]}\n  ours:      {pformat(ours)[:800]}"


def reached_finally(run):
    """Less the job that times out: rq 2 leaves such a coroutine where it is."""
    return sorted(name for name in run.rig.journal.names("finally") if "timeout" not in name)


def compare(tmp_path, *, kind, flags, modes, **queue_options):
    """Both workers get `flags`. Ours runs once with each of `modes` as well."""
    with ExitStack() as stack:
        runs = [Run(stack, tmp_path / str(n), kind, queue_options) for n in range(len(modes) + 1)]
        stock, *ours = runs
        stock.start(stock.rig.stock, *flags)
        for run, mode in zip(ours, modes, strict=True):
            run.start(run.rig.command, *flags, *mode)
        lacking = []

        def all_have_ended():
            lacking[:] = [run.advance() for run in runs]
            return not any(lacking)

        wait_for(all_have_ended, 80, interval=0.2, message=lacking)
        for run in runs:
            run.worker.signal(signal.SIGTERM)
        stock.worker.wait_for_stock_sign_off()
        assert {run.worker.exit_code() for run in ours} == {0}

        expected, found = stock.outcome(), []
        for run, mode in zip(ours, modes, strict=True):
            found += differences(expected, run.outcome(), mode)
            if "--concurrency" not in mode:
                assert run.orders() == stock.orders()
            if mode in (OWN, THROUGH_RQ):  # a stop kills the job, so the same jobs reach their `finally`
                assert reached_finally(run) == reached_finally(stock)
            is_hosted = "inside RQ's perform_job" in run.worker.log
            assert is_hosted == bool({"--worker-class", "--job-class", "--queue-class"} & {*mode, *flags})
        assert not found, "\n".join(found)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_every_feature_ends_as_under_rq_worker_in_both_ways_of_running_a_job(tmp_path, kind):
    modes = [OWN, LASTING, CONCURRENT, THROUGH_RQ, THROUGH_RQ + CONCURRENT]
    compare(tmp_path, kind=kind, flags=HANDLERS, modes=modes)


def test_every_feature_ends_as_under_rq_worker_with_json_and_other_flags(tmp_path):
    flags = [
        "-S",
        "rq.serializers.JSONSerializer",
        "--results-ttl",
        "4000",
        "--queue-class",
        "support.apps.NotingQueue",
        "-d",
    ]
    compare(tmp_path, kind="function", flags=flags, modes=[OWN], serializer=JSONSerializer)


@pytest.mark.parametrize("job_class", ["WrappingJob", pytest.param("StampingJob", marks=pytest.mark.slow)])
def test_every_feature_ends_as_under_rq_worker_with_a_job_class(tmp_path, job_class):
    compare(
        tmp_path, kind="coroutine", flags=["--job-class", f"support.apps.{job_class}"], modes=[CONCURRENT]
    )
