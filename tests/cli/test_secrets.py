"""What looks like a secret reaches no log, and no route that has no login."""

import json
import logging

import pytest

from rq_delayed.worker.patches.log_masking import mask_records_of
from support.waiting import wait_for

SECRET = "hunter2"
APP = """
import contextlib, logging, rq

def login(user, password, dsn):
    try:
        raise OSError(f"can't reach {dsn}")
    except OSError as error:
        raise ValueError(f"refused: password={password}") from error

def charge(card):
    check(card)

def check(card):
    raise LookupError(f"no card {card}\\n{card}")

def renew(token):
    return {"token": token}

class Hosted(rq.Worker):
    def perform_job(self, job, *args, **options):
        self.log.warning("taking %s", job.description)
        return super().perform_job(job, *args, **options)

class Everything(logging.Formatter):
    def format(self, record):
        return f"{vars(record)} {record.exc_info and self.formatException(record.exc_info)}"

@contextlib.contextmanager
def lifespan():
    import os
    raise OSError(f"can't reach postgresql://shop:{os.environ['SECRET']}@db/shop")
    yield
"""
CONFIG = """
DICT_CONFIG = {
    "version": 1,
    "formatters": {"all": {"()": "shop.Everything"}},
    "handlers": {"it": {"class": "logging.StreamHandler", "formatter": "all"}},
    "root": {"handlers": ["it"], "level": "INFO"},
}
"""


@pytest.fixture(autouse=True)
def app(rig):
    (rig.folder / "shop.py").write_text(APP)
    (rig.folder / "settings.py").write_text(CONFIG)
    rig.env["SECRET"] = SECRET


@pytest.mark.parametrize(
    "flags",
    [[], ["--concurrency", 2, "--log-json"], ["-v", "-w", "shop.Hosted"], ["-c", "settings"]],
    ids=["default", "json", "a hosted class", "the app's formatter"],
)
def test_a_jobs_arguments_error_and_result_are_masked_in_the_log_and_stored_whole(rig, queue, flags):
    job = queue.enqueue("shop.login", "ada", password=SECRET, dsn=f"redis://:{SECRET}@db")
    renewed = queue.enqueue("shop.renew", token=SECRET)
    log = rig.burst(*flags).log
    assert SECRET not in log
    assert "ValueError: refused: password=***" in log
    assert "can't reach redis://:***@db" in log.replace("\\'", "'")
    assert job.latest_result().exc_string.endswith(f"password={SECRET}\n")
    assert renewed.return_value() == {"token": SECRET}


@pytest.mark.parametrize("flags", [[], ["--log-json"]])
def test_a_failure_to_start_is_masked_in_its_traceback_and_in_the_last_line(rig, flags):
    worker = rig.command("worker", "--lifespan", "shop:lifespan", *flags)
    assert worker.exit_code() == 1
    assert SECRET not in worker.log
    assert worker.log.count("OSError: can't reach postgresql://shop:***@db/shop") == 2


def test_a_probe_masks_why_a_process_cannot_start(rig, queue):
    (rig.folder / "later.py").write_text(
        "import os, contextlib, shop\n"
        "def lifespan(): return shop.lifespan() if os.path.exists('down') else contextlib.nullcontext()\n"
    )
    worker = rig.worker("--lifespan", "later:lifespan", "--max-jobs-per-process", 1, http=True)
    (rig.folder / "down").touch()
    for _ in range(3):  # spare processes may have been forked already
        queue.enqueue("shop.renew", "x")
    answer = wait_for(lambda: "postgresql" in (text := json.dumps(worker.get("/readyz"))) and text)
    assert "shop:***@db" in answer


ON_TRIAL = {"RQ_DELAYED_VERSION": "v2", "RQ_DELAYED_TRIAL_FAILURES": "20"}


def stored_for_versions(rig):
    return {key: rig.redis.hgetall(key) for key in rig.redis.keys("rq:dq:v1:version:*")}


def test_load_gives_a_failures_class_and_place_and_not_its_message(rig, queue):
    queue.enqueue("shop.charge", SECRET)
    rig.burst(env=ON_TRIAL)
    load = rig.timer("default", http=True).get("/load")[1]
    assert SECRET not in f"{load} {stored_for_versions(rig)}"  # an older timer serves what is stored
    assert load["versions"]["v2"]["error"] == "LookupError in check (job shop.charge)"


def test_load_leaves_out_the_message_that_an_older_worker_has_stored(rig, queue):
    queue.enqueue("shop.charge", "x")
    rig.burst(env=ON_TRIAL)
    [(key, fields)] = stored_for_versions(rig).items()
    [field] = [each for each in fields if each.startswith(b"error:")]
    rig.redis.hset(key, field, f"LookupError: no card {SECRET}")
    rig.redis.set("rq:dq:v1:last-crash:default", f"pod-1: can't reach redis://:{SECRET}@db")
    load = rig.timer("default", http=True).get("/load")[1]
    assert load["versions"]["v2"]["error"] == "LookupError"
    assert load["queues"]["default"]["lastCrash"] == "pod-1: can't reach redis://:***@db"


def test_a_traceback_that_only_names_a_secret_in_its_source_keeps_its_exception(caplog):
    def connect(token):
        raise ValueError("refused")

    mask_records_of(("rq_delayed", "rq"))
    try:
        connect(token=len(""))
    except ValueError:
        logging.getLogger("rq_delayed.job").exception("It failed")
    assert caplog.records[0].exc_info[0] is ValueError
