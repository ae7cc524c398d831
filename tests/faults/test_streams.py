"""What a job prints arrives, and so does the log, whatever an earlier job did to the streams."""

import logging

import pytest

from faults import untidy_app as app
from support import jobs
from support.kinds import LASTING

BUFFERED = {"PYTHONUNBUFFERED": ""}


def run(rig, function, *args, **kwargs):
    job = rig.queue.enqueue(function, *args, **kwargs)
    rig.wait_status("finished", job)
    return job


@pytest.mark.parametrize(
    ("damage", "concurrency"),
    [
        (app.wrap_stderr, 1),
        (app.wrap_stderr, 3),
        (app.close_streams, 3),
        (app.detach_streams, 1),
        (app.replace_streams, 3),
        (app.leave_a_closed_file, 1),
        (app.close_descriptors, 1),
        (app.silence_loggers, 1),
        (app.raise_all_levels, 1),
        (app.remove_all_handlers, 1),
    ],
)
def test_later_jobs_print_and_are_logged(rig, damage, concurrency):
    worker = rig.worker("--concurrency", concurrency, *LASTING, env=BUFFERED)
    run(rig, damage)

    later = run(rig, app.speak, also_in_a_command=True)

    for line in ("said on stdout", "said on stderr", "echoed on stdout", "echoed on stderr"):
        assert line in worker.log
    worker.wait_for_log(f"Job {later.id} on default ended as finished")


def test_a_closed_file_is_taken_out_of_sys_stdout_while_other_jobs_run(rig, queue, journal):
    queue.enqueue(jobs.gated, "neighbour")
    worker = rig.worker("--concurrency", 2, env=BUFFERED)
    journal.wait("start")
    run(rig, app.leave_a_closed_file)

    run(rig, app.speak)

    assert "said on stdout" in worker.log


@pytest.mark.parametrize("redirected", [False, True])
def test_a_descriptor_that_is_closed_during_a_print_costs_no_line(rig, queue, redirected):
    job = queue.enqueue(app.print_as_descriptor_1_is_closed, redirected=redirected)
    assert "a line\n" in rig.burst(env=BUFFERED).log
    assert job.return_value() is True


def test_a_job_that_disables_logging_silences_only_its_own_lines(rig, queue):
    queue.enqueue(app.disable_logging_and_fail)
    later = queue.enqueue(logging.warning, "said later")
    log = rig.burst(*LASTING).log
    for line in ("ValueError: failed in silence", "WARNING:root:said later", f"{later.id} on default ended"):
        assert line in log


def test_the_app_can_still_disable_logging(rig, queue):
    jobs_ = [queue.enqueue(logging.warning, "said") for _ in range(2)]
    log = rig.burst("--preload", "faults.untidy_app:disable_logging", *LASTING).log
    assert all(job.is_finished and job.id not in log for job in jobs_)
    assert "said" not in log


def test_prints_do_not_go_to_a_socket_that_got_the_number_of_stdout(rig):
    worker = rig.worker(*LASTING, env=BUFFERED)
    assert 1 in run(rig, app.reuse_descriptor).return_value()

    run(rig, app.speak)

    assert "said on stdout" in worker.log


@pytest.mark.parametrize("damage", [app.redirect_descriptor_2, app.break_log_records])
def test_the_log_goes_on(rig, journal, damage):
    worker = rig.worker("--concurrency", 2)
    run(rig, jobs.note, "before")
    run(rig, damage)

    later = run(rig, jobs.note, "after")

    worker.wait_for_log(f"Job {later.id} on default ended as finished")
    assert len({entry.pid for entry in journal.entries("start")}) == 1


def test_a_line_is_written_at_once_and_the_rest_when_the_job_ends(rig, queue, journal):
    worker = rig.worker("--concurrency", 2, env=BUFFERED)

    queue.enqueue(app.print_and_wait)
    journal.wait("start")
    assert "a whole line" in worker.log

    run(rig, app.print_half_a_line)
    assert "half a line" in worker.log


def test_a_job_can_still_capture_its_output_by_descriptor(rig, tmp_path):
    rig.worker(env=BUFFERED)

    run(rig, app.capture_descriptor_1, tmp_path / "captured")

    assert (tmp_path / "captured").read_text() == "captured\n"
