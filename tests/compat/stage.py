"""Plays a scenario on a queue of its own, and reads back all that it left, free of ids and times."""

import json
import math
import time

from rq.job import Job

from compat.actions import KINDS

# Only whether these are set is compared.
VARYING = {"created_at", "enqueued_at", "started_at", "ended_at", "last_heartbeat", "worker_name", "webhooks"}
# `rq worker` leaves these empty, because it saves the stopped job as it was before it started.
KEPT_AFTER_A_STOP = ("ended_at", "execution_ended_at", "last_heartbeat", "worker_name")
EVENTS = (
    *("start", "end", "success callback", "failure callback", "stopped callback", "looking callback"),
    *("first handler", "second handler", "third handler", "job class", "queue class"),
)


def hundreds(seconds):
    return seconds if math.isinf(seconds) else math.ceil(seconds / 100)


class Stage:
    keeps_order = False

    def __init__(self, rig, receiver, scenario, kind, **queue_options):
        self.name = f"0{scenario.__name__}-"  # no name holds another
        self.redis, self.journal, self.queue = (
            rig.redis,
            rig.journal,
            rig.stock_queue(self.name, **queue_options),
        )
        self.url, self._receiver = f"http://{receiver.address}/{self.name}", receiver
        self._callable, self._expected = KINDS[kind], {}
        self._script = scenario(self) or iter(())
        self._condition = next(self._script, None)

    def expect(self, suffix, status, runs=0):
        self._expected[f"{self.name}{suffix}"] = status, runs
        return f"{self.name}{suffix}"

    def add(self, action, status, *, runs=0, delay=None, group=None, suffix="", **options):
        """`status` is the job's last, after `runs` runs or more. None means that it is gone."""
        job_id = self.expect(f"{len(self._expected)}{suffix}", status, runs)
        args = (f"{action.__module__}.{action.__name__}", job_id)
        if group:
            data = self.queue.prepare_data(self._callable, args, job_id=job_id, **options)
            return group.enqueue_many(self.queue, [data])[0]
        if delay:
            return self.queue.enqueue_in(delay, self._callable, *args, job_id=job_id, **options)
        return self.queue.enqueue(self._callable, *args, job_id=job_id, **options)

    def advance(self):
        """Returns what it still waits for."""
        if self._condition and self._condition():
            self._condition = next(self._script, None)
        for job_id, (status, runs) in self._expected.items():
            now = self.redis.hget(Job.key_for(job_id), "status")
            if (now and now.decode()) != status or (runs and len(self.journal.entries("end", job_id)) < runs):
                return f"{job_id} is {now}, not {status}"
        return self.queue.count or self.redis.zcard(self.queue.started_job_registry.key)

    def outcome(self, keys, events):
        found = {key: self._read(key) for key in keys if self.name in key}
        for job_id in self._expected:
            found[f"events of {job_id}"] = [
                vars(entry) | {"pid": 0, "time": 0, "on_main": 0} for entry in events if entry.name == job_id
            ]
        posts = [(path, json.loads(body)) for path, body in self._receiver.requests if self.name in path]
        found[f"webhooks of {self.name}"] = sorted((path, post["job_id"], *post) for path, post in posts)
        return found

    def order(self):
        return [name for name in self.journal.names("start") if self.name in name]

    def _read(self, key):
        redis, ttl = self.redis, self.redis.ttl(key)
        match redis.type(key):
            case b"hash":
                fields = {name.decode(): value for name, value in redis.hgetall(key).items()}
                # Our records of retried attempts, failed parents and methods' classes, which RQ ignores.
                ours = ("dq:v1:story", "dq:v1:blocked_by:", "dq:v1:func")
                fields = {name: value for name, value in fields.items() if not name.startswith(ours)}
                content = {name: name in VARYING or value for name, value in fields.items() if value}
                if content.get("status") == b"stopped":
                    content |= dict.fromkeys(KEPT_AFTER_A_STOP)
            case b"zset":
                scores = redis.zrange(key, 0, -1, withscores=True)
                content = {
                    member: hundreds(score - time.time()) if score > 0 else score for member, score in scores
                }
            case b"stream":
                job = Job(key.rpartition(":")[2], connection=redis, serializer=self.queue.serializer)
                content = {number: _describe(result) for number, result in enumerate(job.results())}
            case b"set":
                content = {"members": redis.smembers(key)}
            case kind:
                content = {"type": kind}
        return content | {"expires": ttl > 0 and hundreds(ttl)}


def _describe(result):
    value = vars(result.return_value) if hasattr(result.return_value, "intervals") else result.return_value
    error = result.exc_string and result.exc_string.splitlines()[-1]
    fields = {name: bool(held) for name, held in vars(result).items()}
    if "stopped by user" in str(error):
        fields |= dict.fromkeys(KEPT_AFTER_A_STOP)
    return fields | {"type": result.type, "return_value": value, "exc_string": error}
