"""A change that outlasts its request."""

from support import jobs
from support.waiting import wait_for


def begin(console, **form):
    change = console.request("POST", "/changes/matching", form).headers["Location"]
    wait_for(lambda: "/confirm" in console.request("GET", change).text)
    return change


def test_a_change_that_is_stopped_halfway_says_what_is_left_and_can_be_repeated(rig, queue, console):
    queue.enqueue_many([queue.prepare_data(jobs.note) for _ in range(300)])
    console.sign_in()
    change = begin(console, action="delete", state="waiting")
    rig.redis.client_pause(60_000, all=False)  # holds its first step
    for step in ("confirm", "confirm", "stop"):
        console.request("POST", f"{change}/{step}")
    assert "A change is under way" in console.request("GET", "/jobs").text
    rig.redis.client_unpause()
    wait_for(lambda: "It stopped with 200 jobs to go" in console.request("GET", change).text)
    assert (queue.count, "Deleted 100 jobs, and stopped early" in console.process.log) == (200, True)

    console.request("POST", f"{begin(console, action='delete', state='waiting')}/confirm")
    wait_for(lambda: queue.count == 0)


def test_a_change_that_redis_cuts_short_says_why(rig, queue, console):
    queue.enqueue(jobs.note)
    console.sign_in()
    change = begin(console, action="cancel", state="waiting")
    rig.server.kill()
    console.request("POST", f"{change}/confirm")
    wait_for(lambda: "ConnectionError" in console.request("GET", change).text)


def test_an_empty_filter_is_a_mistake_and_never_everything(console):
    console.sign_in()
    reply = console.request("POST", "/changes/matching", {"action": "delete", "state": "failed", "func": " "})
    assert reply.headers["Location"] == "/"
