"""Where the lines about jobs go when an app sets logging up, and what --log-json makes of the app's own."""

import json
import logging

import pytest

from support import jobs

FILE = {"class": "logging.FileHandler", "filename": "app.log"}
CONSOLE = {"class": "logging.StreamHandler", "formatter": "app"}


def naming(*loggers, handler=FILE, **options):
    return {
        "version": 1,
        "formatters": {"app": {"format": "app: %(message)s"}},
        "handlers": {"it": handler},
        "loggers": {name: {"handlers": ["it"], **options} for name in loggers},
    }


def loading(config):
    return f"logging.config.dictConfig({config})"


TO_FILE, TO_CONSOLE = (
    "logging.basicConfig(filename='app.log')",
    "logging.basicConfig(format='app: %(message)s')",
)
BOTH = naming("rq.worker", "rq_delayed", level="INFO")


@pytest.mark.parametrize(
    ("flags", "setup", "in_file", "on_console", "in_apps_format"),
    [
        pytest.param(["-c"], f"DICT_CONFIG = {naming('rq.worker')}", 1, 0, 0, id="rq.worker"),
        pytest.param(["-c"], f"DICT_CONFIG = {naming('rq', level='INFO')}", 1, 0, 0, id="rq"),
        pytest.param(["-c"], f"DICT_CONFIG = {BOTH}", 1, 0, 0, id="theirs and ours"),
        pytest.param(["-c"], f"DICT_CONFIG = {naming('shop')}", 0, 1, 0, id="neither"),
        pytest.param(["-c"], f"DICT_CONFIG = {naming('rq.worker', level='ERROR')}", 0, 0, 0, id="level"),
        pytest.param(["-q", "-c"], f"DICT_CONFIG = {naming('rq.worker')}", 0, 0, 0, id="quiet"),
        pytest.param(["-c"], TO_FILE, 1, 1, 0, id="basicConfig"),
        pytest.param(["--preload"], TO_FILE, 1, 1, 0, id="basicConfig in the app"),
        pytest.param(
            ["--preload"], loading(naming("rq.worker", handler=CONSOLE)), 0, 1, 1, id="as django-rq"
        ),
        pytest.param(["--log-format=%(message)s", "-c"], TO_CONSOLE, 0, 1, 0, id="a format is given"),
        pytest.param(["-c"], "", 0, 1, 0, id="nothing"),
    ],
)
def test_a_jobs_line_arrives_once_where_the_app_wants_it(
    rig, queue, flags, setup, in_file, on_console, in_apps_format
):
    (rig.folder / "settings.py").write_text(f"import logging.config\n{setup}\n")
    (rig.folder / "app.log").touch()
    queue.enqueue(logging.warning, "this gives the root logger a handler")
    line = f"Job {queue.enqueue(jobs.note, 'a').id} on default started"
    console = rig.burst(*flags, "settings").log
    assert (rig.folder / "app.log").read_text().count(line) == in_file
    assert (console.count(line), console.count(f"app: {line}")) == (on_console, in_apps_format)


JOBS = """
import asyncio, logging, warnings
{setup}

def named(text): logging.getLogger("shop").warning(text)
def warns(text): warnings.warn(text)
def root(text): logging.warning(text)
def info(text): logging.info(text)
async def coroutine(text):
    await asyncio.sleep(0.01)
    logging.warning(text)
"""


@pytest.mark.parametrize(
    ("setup", "functions"),
    [
        ("", ["named", "warns", "root", "coroutine", "coroutine", "warns", "named"]),
        ("logging.basicConfig(level='INFO')", ["info", "warns", "coroutine"]),
    ],
)
def test_what_a_job_logs_is_json_with_its_id(rig, queue, setup, functions):
    (rig.folder / "shop.py").write_text(JOBS.format(setup=setup))
    said = {f"said {n}": queue.enqueue(f"shop.{name}", f"said {n}").id for n, name in enumerate(functions)}
    log = rig.burst("--log-json", "--preload", "shop", "--concurrency", 2).log
    entries = list(map(json.loads, log.splitlines()))
    for text, job_id in said.items():
        [entry] = [each for each in entries if text in each["message"]]
        assert (entry["job_id"], entry["queue"]) == (job_id, "default")
    assert log.count("on default started") == len(said)


def test_the_apps_extra_fields_are_kept_and_replace_none_of_ours(rig, queue):
    queue.enqueue(logging.warning, "paid", extra={"order": 42, "odd": {(1, 2): 3}, "level": "gold"})
    entries = map(json.loads, rig.burst("--log-json").log.splitlines())
    [entry] = [each for each in entries if each["message"] == "paid"]
    assert (entry["order"], entry["odd"], entry["level"]) == (42, "{(1, 2): 3}", "WARNING")
