"""All that we replace at run time in other people's modules and classes. No other package does that.

`PATCHES` is the whole list. tests/worker/test_patches.py compares it with what changes in real processes.
It leaves out what we set on single objects that we make or are handed, such as a job's `save`.
"""

from enum import Enum, auto
from typing import NamedTuple


class Scope(Enum):
    """Where a patch is in force."""

    SERVICE = auto()  # every process of a worker, a timer or a console
    JSON_LOG = auto()  # the same, under --log-json
    SUPERVISOR = auto()  # a worker's first process, and a timer
    APP = auto()  # the fork server from before it loads the app, and so every job process
    APP_COMMAND = auto()  # the fork server under --app, until the command calls `work()`
    JOB = auto()  # a job process
    LASTING = auto()  # a job process that runs more than one job
    OWN_HORSE = auto()  # a job process or a `TestWorker` whose worker class overrides `main_work_horse`
    TEST = auto()  # the block of a `TestWorker`


class Patch(NamedTuple):
    module: str  # of this package. Its docstring says why
    scopes: tuple[Scope, ...]
    targets: tuple[str, ...]


PATCHES = (
    Patch(
        "standard_streams", (Scope.SERVICE,), ("sys.stdout", "sys.stderr", "sys.__stdout__", "sys.__stderr__")
    ),
    Patch("log_masking", (Scope.SERVICE,), ("logging.Logger.makeRecord",)),
    # On our loggers and RQ's alone, and not on their class.
    Patch("loggers", (Scope.SERVICE,), ("logging.Logger()._log", "logging.Logger().manager")),
    Patch(
        "json_console",
        (Scope.JSON_LOG,),
        ("logging.Logger.addHandler", "logging.lastResort", "warnings.showwarning"),
    ),
    Patch("log_thread", (Scope.SUPERVISOR,), ("logging.Logger.callHandlers",)),
    Patch(
        "spawning",
        (Scope.APP,),
        (
            "os.fork",
            "os.posix_spawn",
            "os.posix_spawnp",
            "os.system",
            "subprocess.Popen.__init__",
            "multiprocessing.process.BaseProcess.start",
            "threading.Thread.start",
            "concurrent.futures.thread.ThreadPoolExecutor.submit",
            "concurrent.futures.process.ProcessPoolExecutor.__init__",
            "concurrent.futures.process.ProcessPoolExecutor.submit",
        ),
    ),
    Patch("all_tasks", (Scope.APP,), ("asyncio.all_tasks", "asyncio.tasks.all_tasks")),
    # Each is a list that gains an entry: the second once the app imports `gevent.monkey`.
    Patch("gevent_hook", (Scope.APP,), ("sys.meta_path", "gevent.events.subscribers")),
    Patch(
        "interception",
        (Scope.APP_COMMAND,),
        (
            "rq.worker.base.BaseWorker.work",
            "rq.worker.base.BaseWorker.register_birth",
            "rq.worker_pool.WorkerPool.start_worker",
            "rq.queue.Queue.dequeue_any",
            "os.execv",
            "os.execve",
        ),
    ),
    # In rq 2 the first is `rq.job._job_stack`.
    Patch(
        "rq_globals",
        (Scope.JOB, Scope.TEST),
        ("rq.job._current_job", "rq.registry.BaseRegistry.death_penalty_class"),
    ),
    Patch("horse_exit", (Scope.OWN_HORSE,), ("os._exit",)),
    Patch("job_logs", (Scope.JOB,), ("logging.Logger.callHandlers",)),
    # Only before Python 3.14.
    Patch("default_loops", (Scope.JOB,), ("asyncio.events._event_loop_policy.get_event_loop",)),
    Patch("import_time_calls", (Scope.LASTING,), ("signal.signal", "socket.setdefaulttimeout")),
    # The first also in each module of RQ that has imported it.
    Patch("clocks", (Scope.TEST,), ("rq.utils.now", "asyncio.base_events.BaseEventLoop.time")),
)
