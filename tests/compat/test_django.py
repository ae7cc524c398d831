import pytest
from rq import Callback

from support import jobs
from support.kinds import LASTING
from support.waiting import wait_for

pytestmark = pytest.mark.slow

TASKS = "compat.site.tasks"


@pytest.fixture
def postgres(rig, postgres):
    rig.env["DJANGO_SETTINGS_MODULE"] = "compat.site.settings"
    assert rig.python("-m", "django", "migrate", "--run-syncdb").exit_code() == 0
    return postgres


@pytest.mark.parametrize(
    ("max_age", "flags"),
    [
        ("0", ()),
        ("3600", ("--queue-class", "django_rq.queues.DjangoRQ", *LASTING)),
        ("3600", ("--concurrency", "3", "--worker-class", "support.apps.WrappingWorker")),
    ],
)
def test_django_rqs_jobs_run_and_the_next_succeed_after_the_database_restarts(
    rig, queue, postgres, max_age, flags
):
    rig.worker(*flags, env={"CONN_MAX_AGE": max_age})
    produce = f"import django; django.setup(); from {TASKS} import place; place.delay('before')"
    assert rig.python("-c", produce).exit_code() == 0
    shipping = wait_for(lambda: queue.fetch_job("ship-before"))
    rig.wait_status("finished", shipping, queue.enqueue(f"{TASKS}.place_async", "async before"))
    assert shipping.return_value() == "before of 1"

    postgres.stop()
    postgres.start()
    rig.wait_status(
        "finished",
        queue.enqueue(f"{TASKS}.place_async", "async", on_success=Callback(f"{TASKS}.record")),
        queue.enqueue(f"{TASKS}.place", "plain"),
    )
    names = postgres.query("SELECT name FROM site_order")
    assert sorted(names) == ["after async", "async", "async before", "before", "plain"]


def test_no_connection_stays_open_after_loading_or_between_jobs(rig, queue, postgres):
    rig.worker("--preload", f"{TASKS}:connect", "--concurrency", "2")
    done = [queue.enqueue(f"{TASKS}.{name}", name) for name in ("place", "place_async")]
    rig.wait_status("finished", *done)
    clients = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend'"
    wait_for(lambda: len(postgres.query(clients)) == 1)  # the one that asks


def test_a_transaction_as_job_context_rolls_back_only_the_failed_job(rig, queue, postgres):
    queue.enqueue(f"{TASKS}.place_and_fail", "bad", on_failure=Callback(f"{TASKS}.record"))
    queue.enqueue(f"{TASKS}.place", "good")
    rig.burst("--job-context", "django.db.transaction:atomic", "-w", "support.apps.WrappingWorker")
    assert sorted(postgres.query("SELECT name FROM site_order")) == ["after bad", "good"]


def test_a_coroutine_keeps_its_cursor_while_another_job_ends(rig, queue, journal, postgres):
    postgres.query("INSERT INTO site_order (name) SELECT 'row' FROM generate_series(1, 300) RETURNING id")
    rig.worker("--concurrency", "2")
    reader = queue.enqueue(f"{TASKS}.read_slowly", "row")
    journal.wait("start")
    rig.wait_status("finished", queue.enqueue(jobs.note_async, "other"))
    journal.open()
    result = wait_for(reader.latest_result)
    assert result.return_value == 300, result.exc_string


def test_settings_that_cannot_be_loaded_are_named(rig):
    worker = rig.command("worker", env={"DJANGO_SETTINGS_MODULE": "missing"})
    assert worker.exit_code() == 1
    assert "can't load DJANGO_SETTINGS_MODULE missing: ModuleNotFoundError" in worker.log
