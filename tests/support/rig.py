"""One test's Redis, journal and processes."""

import sys
import time
from functools import partial

from rq import Queue

from rq_delayed import DelayedQueue
from support.journal import Journal
from support.processes import Process
from support.servers import RedisServer, free_port
from support.waiting import wait_for


class Rig:
    def __init__(self, folder, *redis_config):
        self.folder = folder
        self.journal = Journal(folder)
        self.processes, self.servers = [], []
        self.use(self.start_redis(*redis_config))

    def start_redis(self, *config, **options):
        self.servers.append(RedisServer(self.folder, *config, **options))
        return self.servers[-1]

    def use(self, server):
        self.server, self.redis = server, server.client
        self.queue = DelayedQueue(connection=self.redis)
        self.env = {"RQ_REDIS_URL": server.url, "JOURNAL": str(self.folder)}

    def stock_queue(self, name="default", **options):
        return Queue(name, connection=self.redis, **options)

    def python(self, *args, env=None, port=None):
        log = self.folder / f"process-{len(self.processes)}.log"
        self.processes.append(Process([sys.executable, *args], log, self.env | (env or {}), port=port))
        return self.processes[-1]

    def command(self, *args, env=None, http=False):
        port = free_port() if http else None
        return self.python("-m", "rq_delayed", *args, *(["--port", port] if http else []), env=env, port=port)

    def stock(self, *args, env=None):
        return self.python("-m", "rq.cli", *args, env=env)

    def worker(self, *args, **options):
        return self.command("worker", *args, **options).wait_for_log("Worker ready")

    def timer(self, *args, **options):
        return self.command("timer", *args, **options).wait_for_log("Timer started")

    def burst(self, *args, **options):
        worker = self.command("worker", "--burst", *args, **options)
        assert worker.exit_code(60) == 0
        return worker

    def wait_status(self, status, *jobs, timeout=30):
        for job in jobs:
            wait_for(lambda job=job: job.get_status() == status, timeout, message=f"{job} is not {status}")

    def wait_for_renewal(self):
        """The supervisors' loops have then turned, and seen what happened before."""
        leases = partial(self.redis.zrange, "rq:dq:v1:leases", 0, -1, withscores=True)
        before = leases()
        wait_for(lambda: leases() != before)

    def outlast_a_lease(self):
        """Returns once a timer would have recovered any of today's leases that was not renewed."""

        def timer_state(field):
            return float(self.redis.hget("rq:dq:v1:state", field) or 0)

        began = time.time()
        wait_for(lambda: timer_state("tick") > max(began, timer_state("steady_since")) + 8.5, 60)

    def leftovers(self):
        """Keys that must be gone once no job is running and no worker is left."""
        kinds = (
            "wip:",
            "execution",
            "dq:v1:lease",
            "dq:v1:held",
            "dq:v1:verdicts",
            "dq:v1:suspects",
            "workers",
        )
        keys = [key.decode(errors="replace").partition(":")[2] for key in self.redis.scan_iter(count=10_000)]
        return [key for key in keys if key.startswith(kinds) or key.endswith(":executions")]

    def close(self):
        for process in self.processes:
            process.kill()
            print(f"--- {' '.join(process.popen.args[1:])}\n{process.log[-5000:]}")
        for server in self.servers:
            server.kill()
