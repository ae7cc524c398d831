"""For any filter, the list, the count and a bulk change have the same jobs, in pages and in commands."""

import json
import random
import re
import time
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from html import unescape
from urllib.parse import urlencode

import pytest
from click.testing import CliRunner
from rq.command import send_stop_job_command
from rq.utils import utcformat

from rq_delayed import DelayedQueue
from rq_delayed.admin import error_groups, search
from rq_delayed.cli import cli
from rq_delayed.console.app import create_app
from rq_delayed.console.settings import Settings
from rq_delayed.console.views import jobs as jobs_view
from rq_delayed.logs.outages import Trouble
from rq_delayed.store.failures.index import mend
from rq_delayed.store.jobs import merging
from rq_delayed.store.session import Session
from support.rig import Rig
from support.waiting import wait_for
from triage import app

QUEUES = ("default", "注文", "50% off")
MESSAGES = ("HTTP 503", "HTTP 404", "HTTP 4040", "在庫\u3000なし", "می\u200cشود", "red \x1b[31m")
HOURS = (0.5, 1.5, 3, 720)
TOKEN = "sixteen-letters!"
CHOICES = {
    "queue": QUEUES,
    "func": ("call", "app.log_in", "all"),
    "since": ("1h", "2h", "4h"),
    "error": (*MESSAGES, "http", "connectionerror", "InvalidToken: HTTP", "200"),
    "version": ("v1",),
}


@dataclass
class Known:
    """What the test itself knows of a job."""

    id: str
    state: str
    queue: str
    func: str
    time: float
    error: str = ""
    version: str = ""

    def meets(self, given):
        return (
            all(given[name] == vars(self)[name] for name in given.keys() & {"state", "queue", "version"})
            and f".{self.func}".endswith(f".{given.get('func', self.func)}")
            and given.get("error", "").lower() in self.error.lower()
            and abs(self.time - time.time()) <= 3600 * float(given.get("since", "infh")[:-1])
        )


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with closing(Rig(tmp_path_factory.mktemp("filters"))) as rig:
        known = fill(rig, random.Random(1))
        yield rig, known, snapshot(rig.redis)


def fill(rig, chance):
    def add(state, hours=0.0, **options):
        queue = DelayedQueue(chance.choice(QUEUES), connection=rig.redis)
        call = chance.choice((app.call, app.log_in)), chance.choice(MESSAGES)
        delay = timedelta(hours=hours, seconds=chance.randrange(3))
        job = queue.enqueue_in(delay, *call) if hours else queue.enqueue(*call, **options)
        due = rig.redis.zscore(queue.scheduled_job_registry.key, job.id)
        known[job.id] = Known(job.id, state, queue.name, job.func_name, due or time.time())
        return job

    def backdate(job, field):
        known[job.id].time = time.time() - 3600 * chance.choice(HOURS) - chance.random()
        rig.redis.hset(job.key, field, utcformat(datetime.fromtimestamp(known[job.id].time, UTC)))

    known = {}
    ours = [add("failed", failure_ttl=chance.choice((10**5, 10**7, -1))) for _ in range(20)]
    rig.burst(*QUEUES, env={"RQ_DELAYED_VERSION": "v1"})
    stock = [add("failed") for _ in range(20)]
    rig.stock("worker", "--burst", "-w", "rq.SimpleWorker", *QUEUES).wait_for_stock_sign_off()
    for job in ours + stock:
        job.refresh()
        kind = "ConnectionError" if job.func is app.call else "triage.app.InvalidToken"
        known[job.id].error, known[job.id].time = f"{kind}: {job.args[0]}", job.ended_at.timestamp()
        known[job.id].version = "v1" if job in ours else ""
    for job in stock:
        backdate(job, "ended_at")
    for _ in range(25):
        add("scheduled", chance.choice(HOURS))
    for _ in range(8):
        backdate(add("waiting"), "enqueued_at")
        backdate(add("deferred", depends_on=stock[0]), "created_at")
        canceled = add("canceled")
        backdate(canceled, "created_at")
        canceled.refresh()
        canceled.cancel()
        known[canceled.id].time = rig.redis.zscore(f"rq:canceled:{canceled.origin}", canceled.id)
    return known


def snapshot(redis):
    return {key: dump for key in redis.keys("*") if (dump := redis.dump(key))}


def restore(redis, dumps):
    writes = redis.pipeline().flushdb()
    for key, dump in dumps.items():
        writes.restore(key, 0, dump)
    writes.execute()


class Pages:
    def __init__(self, rig):
        self.client = create_app(Session(rig.redis, Trouble()), Settings(token=TOKEN)).test_client()
        self.client.get("/", query_string={"token": TOKEN})

    def get(self, url):
        reply = self.client.get(url)
        assert reply.status_code == 200, reply.text
        return reply.text

    def listed(self, url):
        page = self.get(url)
        ids = re.findall(r'aria-label="Select ([-0-9a-f]{36})"', page)
        following = re.search(r'href="([^"]+)"[^>]*>(?:Next|Search on)<', page)
        return ids + (self.listed(unescape(following[1])) if following else [])

    def submit(self, page, path, **pressed):
        """With the values that the page has put in its form."""
        action, form = re.search(rf'(?s)<form[^>]* action="([^"]*{path})"(.*?)</form>', page).groups()
        fields = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form)
        data = {name: unescape(value) for name, value in fields} | pressed
        return self.client.post(action, data=data, headers={"Origin": "http://localhost"}).location

    def delete_all(self, url):
        change = self.submit(self.get(url), "/matching", action="delete")
        self.submit(wait_for(lambda: "/confirm" in (page := self.get(change)) and page), "/confirm")
        wait_for(lambda: "<h1>Deleted" in self.get(change))


@pytest.mark.parametrize(
    ("seed", "are_many", "is_indexed"),
    [(1, False, False), (2, False, True), (3, True, True), (4, True, False)],
)
def test_a_list_a_count_and_a_change_have_the_same_jobs(world, monkeypatch, seed, are_many, is_indexed):
    """With `are_many`, these few jobs take the ways that are meant for a million."""
    (rig, known, dumps), chance = world, random.Random(seed)
    monkeypatch.setattr(jobs_view, "JOBS_PER_PAGE", 7)
    if are_many:
        for module in (search, error_groups):
            monkeypatch.setattr(module, "MOST_READ_WHOLE", 1)
        monkeypatch.setattr(merging, "MOST_SKIPPED", 0)
    restore(rig.redis, dumps)
    for queue in QUEUES * is_indexed:
        mend(Session(rig.redis, Trouble()), queue, 1000)
    dumps, pages, filled = snapshot(rig.redis), Pages(rig), 0

    def ask(*args):
        result = CliRunner().invoke(cli, [*args, "--json", "--url", rig.server.url], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def gone():
        left = set(rig.redis.keys())
        restore(rig.redis, dumps)
        return {each for each in known if f"rq:job:{each}".encode() not in left}

    for _ in range(25):
        state = chance.choice(("failed",) * 4 + ("scheduled", "scheduled", "waiting", "deferred", "canceled"))
        names = [name for name in CHOICES if state == "failed" or name not in ("error", "version")]
        given = {name: chance.choice(CHOICES[name]) for name in chance.sample(names, chance.randrange(3))}
        wanted = {each.id for each in known.values() if each.meets(given | {"state": state})}
        flags = [f"--{name}={value}" for name, value in given.items()]
        query = urlencode(given | ({"queue": given["queue"].replace("%", "%25")} if "queue" in given else {}))
        url, filled = f"/jobs?state={state}&{query}", filled + bool(wanted)

        in_console, found = pages.listed(url), ask("jobs", "-s", state, *flags)
        in_terminal = [job["id"] for job in found["jobs"]]
        assert (sorted(in_console), sorted(in_terminal)) == (sorted(wanted),) * 2, url
        assert (
            found["total"] == ask("delete", "--all", "-s", state, *flags, "-y")["changed"] == len(wanted)
        ), url
        assert gone() == wanted, url
        if state != "waiting" and (
            not are_many or state == "scheduled" or (is_indexed and state == "failed")
        ):
            times = [known[each].time for each in in_terminal]
            assert times == pytest.approx(sorted(times), abs=0.5, rel=0), url
            assert in_console == in_terminal[:: -1 if state in ("failed", "canceled") else 1], url
        if wanted:
            assert not given or re.search(rf"\b{len(wanted)} jobs? match", pages.get(url)), url
            pages.delete_all(url)
            assert gone() == wanted, url

        if state == "failed" and "version" not in given:
            groups = ask("errors", *flags)
            links = re.findall(r'href="(/errors/[0-9a-f]{10}[^"]*)"', pages.get(f"/errors?{query}"))
            in_groups = []
            for group, link in zip(groups["groups"], map(unescape, links), strict=True):
                in_groups += (listed := pages.listed(link))
                assert (
                    ask("jobs", "--group", group["id"], *flags)["total"] == group["count"] == len(listed)
                ), link
                pages.delete_all(link)
                assert gone() == set(listed), link
            # Only a timer puts stock workers' failures in groups, if they are too many to read.
            lacked = {each for each in wanted if not known[each].version and groups["lacks"]}
            assert (sorted(in_groups), bool(groups["lacks"]) <= (are_many > is_indexed)) == (
                sorted(wanted - lacked),
                True,
            )
    assert filled > 15


def test_a_page_deep_among_many_jobs_reads_few_of_them(world):
    rig, _, _ = world
    rig.redis.flushdb()
    for queue in range(20):
        rig.redis.sadd("rq:queues", f"rq:queue:{queue}")
        for state in ("failed", "scheduled"):
            rig.redis.zadd(f"rq:{state}:{queue}", {f"{n:036}": 2**32 + n for n in range(queue, 40_000, 20)})
    pages = Pages(rig)
    for state, numbers in (("scheduled", range(30_000, 30_050)), ("failed", range(9999, 9949, -1))):
        rig.redis.config_resetstat()
        page = pages.get(f"/jobs?state={state}&start=30000")
        assert list(map(int, re.findall(r'aria-label="Select (\d+)"', page))) == list(numbers)
        stats = rig.redis.info()
        assert (stats["total_commands_processed"] < 3000, stats["total_net_output_bytes"] < 200_000) == (
            True,
            True,
        )


def test_a_stop_that_an_earlier_release_has_indexed_is_called_so_and_indexed_anew(rig, queue, journal, ask):
    job = queue.enqueue("support.jobs.gated", "a")
    rig.worker()
    journal.wait("start")
    send_stop_job_command(rig.redis, job.id)
    rig.wait_status("stopped", job)
    ours, words = "rq:dq:v1:failure", "Job stopped by user, work-horse terminated."
    entry = rig.redis.hget(f"{ours}s:default", job.id).decode()
    group, ended_at, _ = entry.split()
    record = rig.redis.hget(f"{ours}-groups:default", group).decode()
    rig.redis.delete(f"{ours}-groups:default")
    rig.redis.hset(f"{ours}-groups:default", "0123456789", record.replace("stopped", words))
    rig.redis.rename(f"{ours}-group:{group}:default", f"{ours}-group:0123456789:default")
    rig.redis.hset(f"{ours}s:default", job.id, f"0123456789 {ended_at} {words}")

    assert [(each["kind"], each["last_error"]) for each in ask("errors")["groups"]] == [
        ("stopped", "stopped")
    ]
    mend(Session(rig.redis, Trouble()), "default", 100)
    assert rig.redis.hget(f"{ours}s:default", job.id).decode() == entry


@pytest.mark.parametrize("seed", range(3))
def test_sorted_sets_are_merged_from_any_position(world, monkeypatch, seed):
    redis, chance = world[0].redis, random.Random(seed)
    monkeypatch.setattr(merging, "MOST_SKIPPED", 5)
    entries = sorted(
        (
            chance.choice((chance.randrange(9), 9 * chance.random())),
            chance.randrange(1 + 10 * seed),
            f"job-{n}",
        )
        for n in range(400)
    )
    redis.flushdb()
    for score, number, job_id in entries:
        redis.zadd(f"set-{number}", {job_id: score})
    merged = merging.Merged(redis, [merging.Span("q", f"set-{number}", 1, 7) for number in range(30)])
    ids = [job_id for score, _, job_id in entries if 1 <= score <= 7]
    for start in (0, 5, 6, len(ids) - 1, len(ids), 10**6, *chance.sample(range(len(ids)), 10)):
        assert [each.id for each in merged.entries(start, latest_first=False)] == ids[start:]
        assert [each.id for each in merged.entries(start, latest_first=True)] == ids[::-1][start:]
