"""One job doesn't change another's result, in a process of its own or in one that lasts."""

import decimal
import random

import pytest

from isolation import app
from support import jobs
from support.kinds import CONCURRENT, EVERY_KIND, LASTING, OWN


def run_in_turn(rig, *calls):
    ended = []
    for call in calls:
        ended.append(rig.queue.enqueue(*call))
        rig.wait_status("finished", ended[-1])
    return [job.return_value() for job in ended]


@EVERY_KIND
def test_each_job_starts_with_the_apps_decimal_context(rig, kind):
    rig.worker("--preload", "isolation.app", *kind)
    round_ = [app.lower_precision], [app.add_money], [app.lower_precision_async], [app.add_money_async]
    assert run_in_turn(rig, *round_, *round_)[1::2] == [("1234.57", decimal.ROUND_DOWN)] * 4


def test_a_coroutine_that_cancels_every_task_runs_once_and_cancels_no_other_job(rig, queue, journal):
    worker = rig.worker("--concurrency", 5)
    run_in_turn(rig, [app.cancel_every_task, "first"])  # later ones start straight on the loop
    neighbour = queue.enqueue(jobs.gated_async, "neighbour")
    journal.wait("start", "neighbour")
    run_in_turn(rig, [app.cancel_every_task, "cancels"])
    journal.open()
    worker.stop()
    assert len(journal.entries("start", "cancels")) == 1
    assert neighbour.get_status() == "finished"


def test_a_coroutine_that_awaits_every_task_waits_only_for_its_own(rig, queue, journal):
    rig.worker(*CONCURRENT)
    queue.enqueue(jobs.gated_async, "neighbour")
    journal.wait("start")
    assert run_in_turn(rig, [app.await_every_task], [app.await_every_task]) == [(["own"], True)] * 2


@pytest.mark.parametrize(
    ("function", "argument", "step"),
    [
        (app.echo, app.SlowToRead(), "reading"),
        (jobs.identity, app.SlowToRead(), "reading"),
        (app.echo, "slow result", "writing"),
    ],
)
def test_no_job_waits_while_another_is_pickled_or_unpickled(rig, queue, journal, function, argument, step):
    rig.worker(*CONCURRENT)
    run_in_turn(rig, [app.echo, "first"])
    slow = queue.enqueue(function, argument)
    journal.wait("start", step)

    assert run_in_turn(rig, [app.echo, "async"], [jobs.identity, "plain"]) == ["async", "plain"]

    journal.open()
    rig.wait_status("finished", slow)
    assert slow.return_value().startswith(step)
    assert len(journal.entries("start", step)) == 1


def test_a_timeout_while_a_coroutines_arguments_are_unpickled_ends_the_job(rig, queue, journal):
    rig.worker(*CONCURRENT)
    run_in_turn(rig, [app.echo, "first"])
    slow = queue.enqueue(app.echo, app.SlowToRead(), job_timeout=1)
    journal.wait("finally", "reading")
    journal.open()
    rig.wait_status("failed", slow)
    assert "JobTimeoutException" in slow.latest_result().exc_string


@pytest.mark.parametrize("flags", [OWN, LASTING], ids=["own", "lasting"])
def test_jobs_that_seed_random_do_not_decide_the_order_of_queues(rig, journal, flags):
    names = ["a", "b"]
    for queue in map(rig.stock_queue, names):
        queue.enqueue_many([queue.prepare_data(app.seed, [queue.name]) for _ in range(40)])
    rig.burst(*names, "-ds", "random", "--max-jobs", 40, "--preload", "isolation.app", *flags)
    order = "".join(journal.names("start")[2:])
    assert order not in ("aa" * 19, "bb" * 19, "ab" * 19, "ba" * 19)  # all that one seed can give


def test_the_worker_draws_none_of_a_jobs_random_numbers(rig, queue, journal):
    rig.worker("default", "other", "--dequeue-strategy", "random", *CONCURRENT)
    drawing = queue.enqueue(app.draw_around_gate)
    journal.wait("start")
    run_in_turn(rig, [jobs.identity, 1])
    journal.open()
    rig.wait_status("finished", drawing)
    assert drawing.return_value() == random.Random(0).random()


@EVERY_KIND
def test_an_alarm_that_a_job_leaves_set_does_not_reach_the_next(rig, kind):
    rig.worker(*kind)
    assert run_in_turn(rig, [app.leave_an_alarm], [app.seconds_to_alarm]) == [None, 0]


@EVERY_KIND
def test_a_subprocess_gets_the_environment_that_it_would_inherit(rig, kind):
    rig.worker(*kind)
    calls = [[app.variable_in_subprocess, how] for how in ("environ", "putenv", "setenv", "unsetenv")]
    assert run_in_turn(rig, *calls) == ["inherited", "set", "set", "unset"]


@pytest.mark.parametrize(
    ("flags", "change"),
    [
        (LASTING, [app.change_process_settings]),
        (LASTING, [app.change_process_settings, True]),
        (LASTING, [app.block_signals]),
        (CONCURRENT, [app.change_process_settings_async]),
        (CONCURRENT, [app.change_process_settings_async, True]),
    ],
)
def test_a_jobs_signal_handlers_and_socket_timeout_end_with_it(rig, queue, flags, change):
    rig.worker(*flags)
    before = run_in_turn(rig, [app.process_settings])
    rig.wait_status("failed" if change[1:] else "finished", queue.enqueue(*change))
    assert run_in_turn(rig, [app.process_settings]) == before


def test_what_a_module_sets_as_it_is_imported_stays_but_for_the_workers_signals(rig):
    (rig.folder / "sets_up.py").write_text(
        "import signal, socket\n"
        "socket.setdefaulttimeout(30)\n"
        "signal.signal(signal.SIGALRM, print)\n"
        "signal.signal(signal.SIGTERM, print)\n"
    )
    rig.worker(*LASTING)
    look = [app.process_settings]
    before, *_, after = run_in_turn(
        rig, look, [app.import_module, "sets_up"], [app.change_process_settings], look
    )
    before["handlers"]["SIGALRM"] = repr(print)
    assert after == before | {"socket timeout": 30}
