import pytest
from rq import Callback

APP = "compat.flask_app"


@pytest.mark.parametrize("concurrency", [1, 4])
def test_each_job_has_an_app_context_of_its_own(rig, queue, journal, concurrency):
    rig.worker("--job-context", f"{APP}:app.app_context", "--concurrency", concurrency)
    journal.open("first")
    rig.wait_status("finished", queue.enqueue(f"{APP}.greet_async", "first"))  # the next start on the loop
    functions = {"a": "greet", "b": "greet", "c": "greet_async", "d": "greet_async"}
    greetings = [queue.enqueue(f"{APP}.{function}", name) for name, function in functions.items()]
    journal.wait("start", count=1 + concurrency)
    journal.open()
    rig.wait_status("finished", *greetings)
    assert [job.return_value() for job in greetings] == [f"{name} in shop" for name in functions]

    rig.wait_status("failed", queue.enqueue(f"{APP}.fail", "bad", on_failure=Callback(f"{APP}.on_failure")))
    assert journal.names("failure callback") == ["shop"]
    torn_down = {entry.name: entry.error for entry in journal.entries("teardown") if entry.name}
    assert torn_down == dict.fromkeys(["first", *functions]) | {"bad": "ValueError"}


def test_without_the_flag_a_job_has_no_app_context(rig, queue):
    job = queue.enqueue(f"{APP}.fail", "bad")
    rig.burst()
    assert "Working outside of application context" in job.latest_result().exc_string
