"""`--app` runs the app's own worker command up to its call of `work()`."""

import os
import signal
import sys
from datetime import timedelta
from textwrap import dedent

import pytest
from rq import Worker
from rq.serializers import JSONSerializer

from rq_delayed.errors import SetupError
from rq_delayed.worker.app.command import parse_command
from support import jobs
from support.deployments import Authority, start_sentinel

PRELUDE = f"""#!{sys.executable}
import os, sys
from redis import Redis
from rq import Queue, SimpleWorker, Worker
from support.journal import Journal
redis = Redis.from_url(os.environ["APP_REDIS"])
"""
WORK = 'Worker(["default"], connection=redis).work()'
# The app finds Redis by a variable of its own, and we are given none.
NO_URL = {"RQ_REDIS_URL": ""}


@pytest.fixture
def write(rig):
    rig.env["APP_REDIS"] = rig.server.url

    def write(code, name="run.py", prelude=PRELUDE):
        path = rig.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(prelude + dedent(code))
        path.chmod(0o755)
        return name

    return write


def refusal(rig, command, *flags, env=None):
    job = rig.queue.enqueue(jobs.note, "never")
    worker = rig.command("worker", "--app", command, *flags, env=env)
    assert worker.exit_code() == 1
    assert job.get_status() == "queued"
    assert not rig.leftovers()
    return worker.log.splitlines()[-1]


@pytest.mark.parametrize(
    "command",
    ["python3 -u ./bin/run.py", "-m bin.run", "serve-jobs"],
)
def test_a_command_runs_as_python_would_run_it(rig, write, queue, command):
    code = """
        import json
        def report(): return __name__, sys.argv[1:], os.environ["MODE"], sys.path[0]
        if __name__ == "__main__":
            Worker(["default"], connection=redis).work(burst=True)
    """
    write(code, "bin/run.py")
    write(code, "bin/serve-jobs")
    job = queue.enqueue("__main__.report")
    path = {"PATH": f"{rig.folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    worker = rig.command("worker", "--app", f"MODE='a b' {command} --title \"it's\" '$5'", env=path)
    assert worker.exit_code() == 0
    first_on_path = rig.folder if command.startswith("-m") else rig.folder / "bin"
    assert job.return_value() == ("__main__", ["--title", "it's", "$5"], "a b", str(first_on_path))
    assert "WARNING" not in worker.log


@pytest.mark.parametrize(
    "typed",
    [
        "manage.py rqworker high",
        "./manage.py rqworker high\n",
        "  python manage.py 'rqworker' \"high\"",
        "/app/.venv/bin/python3.12 -uB manage.py rqworker \\\r\n  high",
        "exec env A=1 python manage.py rqworker high",
    ],
)
def test_the_ways_to_type_a_command_mean_the_same(tmp_path, monkeypatch, typed):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "manage.py").touch()
    command = parse_command(typed)
    assert (command.target, command.arguments) == ("manage.py", ["rqworker", "high"])


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("", "names no script or module"),
        ("python -m", "names no script or module"),
        ("manage.py 'rqworker", "no closing quotation"),
        ("manage.py migrate && manage.py rqworker", "`&&`, but no shell"),
        ('rq worker --url "$REDIS_URL"', r"`\$`, but no shell"),
        ("PYTHONHASHSEED=0 manage.py", "sets PYTHONHASHSEED, but Python is running already"),
        ("python -O manage.py", "can't pass -O to Python"),
        ("mange.py rqworker", "mange.py, which is no file in .* and no program on PATH$"),
        ("shop.worker", "write '-m shop.worker'"),
        ("no-poetry run python w.py", "put what wraps it before `rq-delayed`"),
        ("web:app", "An ASGI app goes to --lifespan"),
        ("./start", "not a Python script"),
        ("sh -c 'rq worker'", "not a Python script"),
        ("rq-delayed worker", "not rq-delayed itself"),
    ],
)
def test_a_command_that_cannot_run_here_is_refused(tmp_path, monkeypatch, typed, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "start").write_text("#!/bin/sh\npython manage.py rqworker\n")
    with pytest.raises(SetupError, match=message):
        parse_command(typed)


def test_the_worker_object_gives_redis_queues_serializer_handlers_and_state(rig, write, journal):
    script = write("""
        from rq.serializers import JSONSerializer
        class Shop(Worker):
            def __init__(self, shop):
                options = {"serializer": JSONSerializer, "default_result_ttl": 77}
                super().__init__(["high", "low"], "till", connection=redis, **options)
                self.shop = shop
            def work(self, **options):
                self.shop += " is open"
                return super().work(**options)
            def handle_job_success(self, job, *args, **kwargs):
                super().handle_job_success(job, *args, **kwargs)
                Journal().write("success", self.shop)
        worker = Shop("the shop")
        worker.push_exc_handler(lambda job, kind, *rest: Journal().write("handled", kind.__name__))
        worker.work(with_scheduler=True)
    """)
    low, high = (rig.stock_queue(name, serializer=JSONSerializer) for name in ("low", "high"))
    second, first = low.enqueue(jobs.fail, "second"), high.enqueue(jobs.note, "first")
    worker = rig.worker("--app", script, env=NO_URL)
    rig.wait_status("failed", second)
    journal.wait("handled")  # RQ calls the handlers after it has recorded the failure.
    assert journal.names("start") == ["first", "second"]
    assert first.return_value() == "first"
    assert 60 < rig.redis.ttl(first.key) <= 77
    assert (journal.names("success"), journal.names("handled")) == (["the shop is open"], ["ValueError"])
    assert [(each.name, each.queue_names()) for each in Worker.all(rig.redis)] == [("till", ["high", "low"])]
    rig.wait_status("finished", low.enqueue_in(timedelta(milliseconds=1), jobs.note, "delayed"))
    worker.stop()


def test_works_arguments_count_unless_a_flag_says_otherwise(rig, write, queue, journal):
    script = write('Worker(["default"], connection=redis).work(max_jobs=2); Journal().write("after", "")')
    for number in range(6):
        queue.enqueue(jobs.note, number)
    assert rig.command("worker", "--app", script).exit_code() == 0
    assert len(journal.names("end")) == 2
    assert rig.command("worker", "--app", script, "--max-jobs", 3).exit_code() == 0
    assert len(journal.names("end")) == 5
    assert not journal.names("after")


def test_variables_that_python_reads_as_it_starts_take_effect(rig, write, queue):
    write(WORK, "src/serve.py")
    job = queue.enqueue("time.strftime", "%z")
    rig.burst("--app", "PYTHONPATH=src TZ=JST-9 python -m serve")
    assert job.return_value() == "+0900"


@pytest.mark.parametrize(("flags", "lines"), [([], 0), (["--log-level", "INFO"], 2)])
def test_works_log_level_is_that_of_the_job_lines(rig, queue, flags, lines):
    job = queue.enqueue(jobs.note, "a")
    assert rig.burst("--app", "rq worker --quiet", *flags).log.count(job.id) == lines


def test_a_command_may_have_gevent_patch_the_process(rig, write, queue):
    job = queue.enqueue(jobs.note, "a")
    log = rig.burst("--app", write(f"from gevent import monkey; monkey.patch_all()\n{WORK}")).log
    assert job.return_value() == "a"
    assert "Traceback" not in log
    assert "started threads" not in log


def test_rqs_own_command_with_a_settings_module(rig, write, journal):
    write(f"REDIS_URL = {rig.server.url!r}\nQUEUES = ['mail']", "settings.py", prelude="")
    job = rig.stock_queue("mail").enqueue(jobs.note, "a")
    assert rig.command("worker", "--app", "rq worker -c settings --burst", env=NO_URL).exit_code() == 0
    assert job.return_value() == "a"


def test_a_worker_pool_becomes_job_processes(rig, write, queue, journal):
    worker = rig.worker("--app", "rq worker-pool -n 2")
    gated = [queue.enqueue(jobs.gated, name) for name in "ab"]
    assert len({entry.pid for entry in journal.wait("start", count=2)}) == 2
    assert rig.redis.zcard("rq:dq:v1:leases") == 2
    journal.open()
    rig.wait_status("finished", *gated)
    worker.stop()


def test_a_pool_goes_on_after_each_workers_max_jobs(rig, write, queue, journal):
    script = write("""
        from rq.worker_pool import WorkerPool
        class Recycled(SimpleWorker):
            def work(self, **options): super().work(**options, max_jobs=1)
        WorkerPool(["default"], redis, num_workers=2, worker_class=Recycled).start()
    """)
    for number in range(4):
        queue.enqueue(jobs.note, number)
    rig.burst("--app", script)
    assert len({entry.pid for entry in journal.entries("end")}) == 4


def test_contexts_around_work_stay_open_and_signals_stay_ours(rig, write, queue, journal):
    script = write(f"""
        import atexit, contextvars, signal, tempfile
        from support import jobs
        tenant = contextvars.ContextVar("tenant")
        def job(): jobs.gated("job"); return tenant.get(), os.path.isdir(folder)
        signal.signal(signal.SIGTERM, lambda *_: os._exit(9))
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        atexit.register(Journal().write, 'exit', 'handler')
        with tempfile.TemporaryDirectory(dir=".") as folder:
            tenant.set("acme")
            {WORK}
    """)
    worker = rig.worker("--app", script, "--concurrency", 2)
    job = queue.enqueue("__main__.job")
    journal.wait("start")
    worker.signal_family(signal.SIGTERM)
    worker.wait_for_log("Draining")
    journal.open()
    assert worker.exit_code() == 0
    assert job.return_value() == ("acme", True)
    assert journal.names("exit") == ["handler"]
    assert "handles SIGTERM, but that handler is never called" in worker.log


def test_a_job_can_run_a_worker_of_its_own(rig, write, queue):
    script = write(f"""
        class Inner(SimpleWorker):
            def subscribe(self): pass  # RQ's worker now and then hangs as it closes its subscription
        def nested(): return Inner(["inner"], connection=redis).work(burst=True)
        original = Worker.work
        Worker.work = SimpleWorker.work = lambda *args, **options: original(*args, **options)
        {WORK}
    """)
    inner, outer = rig.stock_queue("inner").enqueue(jobs.note, "a"), queue.enqueue("__main__.nested")
    rig.burst("--app", script)
    assert (outer.return_value(), inner.return_value()) == (True, "a")


def test_each_job_of_flask_rqs_worker_has_its_own_app_context(rig, write, queue, journal):
    write(
        """
        import threading
        from flask import Flask, current_app, g
        from flask_rq import RQ
        from support import jobs
        app = Flask("shop")
        app.config["RQ_CONNECTION"] = os.environ["APP_REDIS"]
        rq = RQ(app)
        @app.cli.command()
        def serve():
            g.basket, g.lock = ["bag"], threading.Lock()
            rq.make_worker().work()
        def buy(item):
            g.basket.append(item)
            jobs.gated(item)
            return g.basket
        async def name(): return current_app.name
        """,
        "shop.py",
    )
    worker = rig.worker("--app", "flask --app shop serve", "--concurrency", 2)
    bought = [queue.enqueue("shop.buy", item) for item in ("tea", "cake")]
    journal.wait("start", count=2)
    journal.open()
    rig.wait_status("finished", *bought)
    assert [job.return_value() for job in bought] == [["bag", "tea"], ["bag", "cake"]]
    assert "won't see flask.g.lock" in worker.log

    worker.stop()
    named = queue.enqueue("shop.name")
    assert "WARNING" not in rig.burst("--app", "flask --app shop rq worker").log
    assert named.return_value() == "shop"


def test_django_rqs_command_leaves_no_connection_to_the_job_processes(rig, write, queue):
    script = write("""
        import django
        from django.conf import settings
        from django.core.management import execute_from_command_line
        from django.db import connection
        from django.db.backends.signals import connection_created
        settings.configure(
            INSTALLED_APPS=["django_rq"],
            DATABASES={"default": dict(ENGINE="django.db.backends.sqlite3", NAME="db", CONN_MAX_AGE=None)},
            RQ_QUEUES={"default": {"URL": os.environ["APP_REDIS"]}},
        )
        def opened(connection, **details): connection.opened_by = os.getpid()
        connection_created.connect(opened)
        def is_mine(): connection.ensure_connection(); return connection.opened_by == os.getpid()
        class Careless(Worker):
            def work(self, **options): is_mine(); super().work(**options)
        execute_from_command_line(sys.argv)
    """)
    job = queue.enqueue("__main__.is_mine")
    command = f"{script} rqworker --burst --worker-class __main__.Careless"
    assert rig.command("worker", "--app", command, "--serializer", "pickle", "default").exit_code() == 0
    assert job.return_value() is True


def test_a_django_transaction_around_work_is_refused(rig, write):
    script = write(f"""
        import django
        from django.conf import settings
        from django.db import transaction
        settings.configure(DATABASES={{"default": dict(ENGINE="django.db.backends.sqlite3", NAME="db")}})
        django.setup()
        with transaction.atomic():
            {WORK}
    """)
    assert "left a transaction open on the database 'default'" in refusal(rig, script)


def test_the_command_runs_once_however_many_processes_there_are(rig, write, queue, journal):
    for number in range(3):
        queue.enqueue(jobs.note, number)
    rig.burst("--app", write(f"Journal().write('loaded', '')\n{WORK}"), "--max-jobs-per-process", 1)
    assert len({entry.pid for entry in journal.entries("end")}) == 3
    assert len(journal.entries("loaded")) == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["high", "default"], "queues ['default'], but QUEUES (a pool's queues) gives ['high', 'default']"),
        (["--serializer", "json"], "serializer pickle, but --serializer (spec.serializer) gives json"),
        (["-w", "rq.SimpleWorker"], "but --worker-class gives rq.SimpleWorker"),
    ],
)
def test_a_flag_that_the_app_contradicts_is_named(rig, write, flags, message):
    assert message in refusal(rig, write(WORK), *flags)


def test_redis_must_be_the_same_by_whatever_name(rig, write, queue):
    script, other = write(WORK), rig.start_redis("requirepass hunter2", password="hunter2")
    for url in (f"redis://:hunter2@127.0.0.1:{other.port}", rig.server.url.replace("/0", "/1")):
        message = refusal(rig, script, env={"APP_REDIS": url})
        assert "but --url (spec.redis) gives" in message
        assert "hunter2" not in message
    rig.burst("--app", script, env={"APP_REDIS": f"redis://localhost:{rig.server.port}"})
    assert queue.count == 0
    assert not rig.redis.keys("*probe*")


@pytest.mark.parametrize("way", ["tls", "socket", "sentinel"])
def test_the_supervisor_reaches_redis_as_the_apps_client_does(rig, write, way):
    password = "p@ss/word"
    if way == "tls":
        authority = Authority(rig.folder)
        config, options = authority.config(), authority.client
    else:
        config, options = ["unixsocket redis.sock"], {}
    server = rig.start_redis(f"requirepass {password}", *config, password=password, db=2, **options)
    options = options | {"password": password, "db": 2}
    if way == "sentinel":
        sentinel = start_sentinel(rig, server.port, f"sentinel auth-pass mymaster {password}")
        client = f"Sentinel([('127.0.0.1', {sentinel.port})]).master_for('mymaster', **{options})"
    elif way == "socket":
        client = f"Redis(unix_socket_path='{server.folder.name}/redis.sock', **{options})"
    else:
        client = f"Redis('127.0.0.1', {server.port}, **{options})"
    rig.use(server)
    job = rig.queue.enqueue(jobs.note, "a")
    script = write(f"from redis import *\nfrom rq import Worker\nredis = {client}\n{WORK}", prelude="")
    log = rig.burst("--app", script, env=NO_URL).log
    assert job.return_value() == "a"
    assert "WARNING" not in log


def test_the_command_starts_once_the_given_redis_is_up(rig, write):
    rig.server.kill()
    worker = rig.command("worker", "--app", write(WORK)).wait_for_log("Redis is unavailable")
    rig.server.start()
    worker.wait_for_log("Worker ready")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("Worker(['default'], connection=redis)", "--app run.py ended without calling work()"),
        ("pass", "put the whole command in quotes"),
        ("sys.exit('no licence')", "exited with 'no licence' before it called work()"),
        ("import missing", "raised before it called work(): ModuleNotFoundError: No module named 'missing'"),
        (f"os.environ['RQ_KEY_PREFIX'] = 'shop'; {WORK}", "sets RQ_KEY_PREFIX, which RQ has read already"),
        ("os.execvp('rq', ['rq', 'worker', '--burst'])", "starts another program in its place"),
        (
            f"import threading; t = threading.Thread(target=lambda: {WORK}); t.start(); t.join()",
            "on a thread",
        ),
        (f"os.wait() if os.fork() else {WORK}", "in a process of its own"),
        ("Queue.dequeue_any([Queue(connection=redis)], None, connection=redis)", "a loop of its own"),
        ("Worker(['default'], connection=redis).work(max_jobs='5')", "max_jobs='5', which must be a number"),
        (
            "while True:\n try: Worker([], connection=redis).work()\n except BaseException: pass",
            "has no queues",
        ),
        (
            "w = Worker(['default'], connection=redis); w.perform_job = w.perform_job; w.work()",
            "sets perform_job on its worker object",
        ),
        (
            "w = Worker(['default'], connection=redis); w.heartbeat = print; w.work()",
            "heartbeat is set on the worker object",
        ),
        (
            "async def tell(*a): pass\nWorker('default', connection=redis, exception_handlers=[tell]).work()",
            "exception handler tell: TypeError: it is async",
        ),
    ],
)
def test_a_command_that_cannot_be_hosted_says_why_and_takes_no_job(rig, write, code, message):
    assert message in refusal(rig, write(code))


def test_a_module_that_is_not_there_takes_one_line(rig):
    assert "No module named support.wroker" in refusal(rig, "-m support.wroker")
    assert "Traceback" not in rig.processes[-1].log


@pytest.mark.slow
def test_a_stuck_command_is_located_and_can_be_stopped(rig, write):
    script = write("import threading\nthreading.Event().wait()", prelude="")
    worker = rig.command("worker", "--app", script, http=True)
    worker.wait_for_log("has not called work()")
    assert "run.py, line 2" in worker.log
    assert worker.get("/readyz")[0] == 503
    worker.stop()
