"""`rq worker`'s flags, variables and settings module."""

import re

import pytest
from rq import Worker
from rq.cli import main as rq_cli

from rq_delayed.cli.worker import worker as our_worker
from support import jobs


def test_every_flag_and_variable_of_rq_worker_is_ours_too():
    ours = {flag: option for option in our_worker.params for flag in option.opts}
    for theirs in rq_cli.commands["worker"].params:
        for flag in theirs.opts:
            option = ours[flag]
            assert (option.multiple, option.nargs) == (theirs.multiple, theirs.nargs), flag
            assert getattr(option, "is_flag", None) == getattr(theirs, "is_flag", None), flag
            assert theirs.envvar in (None, option.envvar), flag
            if type(theirs.default) is int:
                assert option.default == theirs.default, flag


@pytest.mark.parametrize("redis", ['REDIS_URL = "{url}"', 'REDIS_HOST, REDIS_PORT = "127.0.0.1", {port}'])
def test_a_settings_module_gives_redis_the_queues_the_name_and_the_log(rig, redis):
    log = {
        "version": 1,
        "handlers": {"file": {"class": "logging.FileHandler", "filename": "configured.log"}},
        "root": {"handlers": ["file"], "level": "INFO"},
    }
    (rig.folder / "conf").mkdir()
    (rig.folder / "conf" / "settings.py").write_text(
        redis.format(url=rig.server.url, port=rig.server.port)
        + f'\nQUEUES = ["mail"]\nNAME = "postman"\nDICT_CONFIG = {log}\n'
    )
    del rig.env["RQ_REDIS_URL"]
    job, other = (rig.stock_queue(name).enqueue(jobs.note, name) for name in ("mail", "default"))
    rig.burst("--path", "conf", "-c", "settings")
    assert job.latest_result().worker_name == "postman"
    assert other.get_status() == "queued"
    assert job.id in (rig.folder / "configured.log").read_text()


def test_flags_win_over_the_settings_module(rig):
    other_redis = rig.start_redis()
    (rig.folder / "settings.py").write_text(f'REDIS_URL = "{other_redis.url}"\nQUEUES = ["a"]\nNAME = "a"\n')
    job = rig.stock_queue("b").enqueue(jobs.note, "b")
    rig.burst("b", "--name", "b", "--url", rig.env.pop("RQ_REDIS_URL"), env={"RQ_CONFIG": "settings"})
    assert job.latest_result().worker_name == "b"
    assert not other_redis.client.keys()


def test_the_flags_for_the_log_the_pid_file_and_the_workers_record(rig, queue, journal):
    flags = ["--log-format", "%(asctime)s|%(message)s", "--date-format", "year %Y", "--pid", "worker.pid"]
    worker = rig.worker(*flags, "--disable-job-desc-logging", "--worker-ttl", "3000", "-n", "named")
    job = queue.enqueue(jobs.note, "a secret")
    worker.wait_for_log("ended as finished")
    assert re.search(rf"^year \d{{4}}\|Job {job.id} on default started$", worker.log, re.MULTILINE)
    assert "a secret" not in worker.log
    assert (rig.folder / "worker.pid").read_text() == str(worker.pid)
    assert rig.redis.ttl(Worker.all(rig.redis)[0].key) > 2000


NUMBERS = [f"--{name}" for name in ("results-ttl", "worker-ttl", "maintenance-interval")]
NUMBERS += ["--job-monitoring-interval", "--max-jobs", "--max-idle-time"]


@pytest.mark.parametrize("through_app", [False, True])
@pytest.mark.parametrize(("number", "level"), [(0, "notset"), (1, "Fatal"), (-7, "trace")])
def test_the_least_values_that_rq_worker_takes_are_taken(rig, queue, journal, number, level, through_app):
    (rig.folder / "settings.py").write_text("import logging\nlogging.addLevelName(5, 'TRACE')")
    flags = [f"{flag}={number}" for flag in NUMBERS] + [f"--logging_level={level}", "--pid=", "--name="]
    flags += ["-c", "settings"]
    first, second = queue.enqueue(jobs.note, "first"), queue.enqueue(jobs.note, "second")
    worker = rig.command("worker", *(["--app", " ".join(["rq worker", *flags])] if through_app else flags))
    assert worker.exit_code() == 0
    assert (journal.names("end"), second.get_status()) == (["first"], "queued")  # RQ runs one, at least
    assert number == 1 or rig.redis.ttl(first.key) == (-1 if number else -2)


def test_an_app_may_give_work_endless_limits(rig, queue):
    (rig.folder / "serve.py").write_text(
        "import math, os, redis, rq\n"
        "worker = rq.Worker(['default'], connection=redis.Redis.from_url(os.environ['RQ_REDIS_URL']))\n"
        "worker.work(burst=True, max_jobs=math.inf, max_idle_time=math.inf)"
    )
    job = queue.enqueue(jobs.note, "runs")
    assert (rig.command("worker", "--app", "serve.py").exit_code(), job.get_status()) == (0, "finished")


def test_the_flags_of_rq_worker_pool_are_ours_too():
    ours = {flag for option in our_worker.params for flag in option.opts}
    assert ours >= {flag for option in rq_cli.commands["worker-pool"].params for flag in option.opts}
    params = our_worker.make_context("worker", ["--num-workers", "3", "-l", "debug"]).params
    assert (params["processes"], params["logging_level"]) == (3, "debug")


@pytest.mark.parametrize("flags", [["-q"], ["--logging_level", "warn"]])
def test_a_quiet_worker_logs_only_the_failure(rig, queue, flags):
    good, bad = queue.enqueue(jobs.note, "good"), queue.enqueue(jobs.fail, "bad")
    log = rig.burst(*flags).log
    assert bad.id in log
    assert good.id not in log


@pytest.mark.parametrize(
    ("flags", "is_expected"),
    [
        (["-w", "rq.worker.RoundRobinWorker"], lambda order: order == "ab" * 20),
        (["-w", "rq.worker.RandomWorker"], lambda order: order not in ("ab" * 20, "a" * 20 + "b" * 20)),
        (["-ds", "random"], lambda order: order not in ("ab" * 20, "a" * 20 + "b" * 20)),
    ],
)
def test_the_order_of_queues_is_chosen_as_for_rq_worker(rig, journal, flags, is_expected):
    for name in "ab" * 20:
        rig.stock_queue(name).enqueue(jobs.note, name)
    rig.burst("a", "b", *flags)
    assert is_expected("".join(journal.names("end")))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--max-jobs", "5", "--processes", "2"], "--max-jobs needs --processes 1"),
        (["--logging_level", "loud"], "'loud' is no log level"),
        (["--config", "missing"], "can't load --config missing: ModuleNotFoundError"),
        (["--worker-class", "rq.Queue"], "--worker-class rq.Queue: TypeError: it is not a subclass"),
        (["--job-class", "missing.Job"], "can't load --job-class missing.Job"),
        (["--exception-handler", "math.pi"], "--exception-handler math.pi: TypeError: it is not callable"),
        (["--preload", "support.jobs:fail"], "can't load --preload support.jobs:fail: TypeError"),
        (["--job-context", "support.apps:missing"], "can't load --job-context support.apps:missing"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name_before_any_job_is_claimed(rig, queue, flags, cause):
    job = queue.enqueue(jobs.note, "waits")
    worker = rig.command("worker", *flags)
    assert worker.exit_code() != 0
    (line,) = worker.log.splitlines()
    assert cause in line
    assert job.get_status() == "queued"


@pytest.mark.parametrize("version", ["2.5.0", "4.0.0"])
def test_an_unsupported_rq_is_named_at_the_start(rig, version):
    record = rig.folder / f"rq-{version}.dist-info"  # the working directory comes first on the path
    record.mkdir()
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: rq\nVersion: {version}\n")
    worker = rig.command("worker")
    assert worker.exit_code() == 1
    (line,) = worker.log.splitlines()
    assert line.startswith(f"Error: rq {version} is installed, but rq-delayed needs rq ")


@pytest.mark.newest_rq
def test_under_a_key_prefix_nothing_is_written_outside_it(rig, queue, journal):
    rig.env["RQ_KEY_PREFIX"] = "shop"
    foreign = queue.enqueue(jobs.note, "foreign")
    before = set(rig.redis.keys())
    worker = rig.worker("--with-scheduler")
    for function, *options in (("note", "--schedule-in", "1"), ("fail_once", "--retry-max", "1")):
        assert rig.stock("enqueue", f"support.jobs.{function}", function, *options).exit_code() == 0
    journal.wait("end", count=2)
    worker.stop()
    assert rig.redis.zcard("shop:finished:default") == 2
    assert {key for key in rig.redis.scan_iter() if not key.startswith(b"shop:")} == before
    assert foreign.get_status() == "queued"
