import json
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from support.cluster import becomes, condition, delayed_queue, eventually, worker_names

ARGS = ["\"q\" 'q' $(RQ_REDIS_URL) $$ {b} 日本語", None, {"nested": [1, None, True]}]
# A timer that is a whole period late skips a run, as after an outage.
PERIOD = 4
TICK = {"name": "tick", "every": f"{PERIOD}s", "func": "jobs.tick", "args": ARGS, "kwargs": {"none": None}}


def spec(*schedules, lead=3600):
    autoscaling = {"minReplicas": 0, "maxReplicas": 1, "leadSeconds": lead, "scaleDownDelaySeconds": 0}
    return {"workers": [{"autoscaling": autoscaling}], "schedules": list(schedules)}


def status_of(namespace, name):
    return next(each for each in namespace.get("dq", "app")["status"]["schedules"] if each["name"] == name)


def test_a_schedule_wakes_a_pool_from_zero_and_an_edit_doubles_and_misses_no_run(namespace):
    due = (datetime.now(UTC) + timedelta(minutes=30)).replace(second=0, microsecond=0)
    daily = {"name": "daily", "cron": f"{due.minute} {due.hour} * * *", "func": "jobs.tick"}
    bad = [daily | {"name": "zone", "timeZone": "Europe/Atlantis"}, daily | {"name": "lost", "queue": "typo"}]

    namespace.deploy(**spec(daily, *bad, lead=600))
    next_run = eventually(lambda: status_of(namespace, "daily").get("nextRun"))
    assert datetime.fromisoformat(next_run) == due
    namespace.wait_saying("zone: timeZone 'Europe/Atlantis' is unknown", "BadSchedule")
    namespace.wait_saying("lost: no pool serves its queue, 'typo'", "BadSchedule")
    # A timer that is slow to start gets the pool one pod, for as long as the load can't be read.
    eventually(lambda: not worker_names(namespace) and namespace.get("dq", "app")["status"]["pods"] == 0)

    # A stored schedule's run is all the demand there is, and finds its pod waiting.
    namespace.call("store_schedule", 590)
    eventually(lambda: namespace.get("dq", "app")["status"]["pods"] == 1)
    due = namespace.call("store_schedule", 1)
    [run] = eventually(lambda: namespace.call("ticks"))
    assert run["time"] >= datetime.fromisoformat(run["due"]).timestamp() == due
    eventually(lambda: not worker_names(namespace) and namespace.get("dq", "app")["status"]["pods"] == 0)
    becomes(lambda: namespace.get("dq", "app")["status"].get("storedSchedules"), 1)

    # So is the firing of the resource's, once it comes within the lead.
    namespace.apply(delayed_queue(**spec(daily, *bad)))
    eventually(lambda: namespace.get("dq", "app")["status"]["pods"] == 1)
    assert namespace.call("ticks") == [run]

    # Not `kubectl apply`, whose merge patch drops a null in a map.
    namespace.kubectl("replace", "-f", "-", stdin=json.dumps(delayed_queue(**spec(TICK))))
    namespace.wait_ready()
    eventually(lambda: status_of(namespace, "tick").get("lastRun"))
    namespace.deploy(**spec(TICK | {"args": ["edited"]}))
    eventually(lambda: [run["args"] for run in namespace.call("ticks")[-2:]] == [["edited"]] * 2)

    runs = namespace.call("ticks")[1:]
    assert (runs[0]["args"], runs[0]["kwargs"]) == (ARGS, {"none": None})
    dues = [datetime.fromisoformat(run["due"]).timestamp() for run in runs]
    assert {later - earlier for earlier, later in pairwise(dues)} == {PERIOD}
    becomes(lambda: condition(namespace.get("dq", "app"), "BadSchedule"), {})
