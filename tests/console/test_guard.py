"""Who may see and change what. The routes come from the app, so a new one is tested too."""

import re
import signal
from datetime import timedelta

import pytest
from redis import Redis

from console.visiting import start_console
from rq_delayed.console.app import create_app
from rq_delayed.console.settings import Settings
from rq_delayed.logs.outages import Trouble
from rq_delayed.store.session import Session
from support import jobs
from support.servers import free_port
from support.waiting import wait_for
from triage import app

TOKEN = "a-token-of-some-length"
FORM = {"action": "delete", "state": "waiting", "queue": "default", "id": "a", "when": "1h", "rate": "1/s"}


def routes(method):
    rules = create_app(
        Session(Redis(), Trouble()), Settings(token=TOKEN)
    ).url_map.iter_rules()  # never connects
    paths = [re.sub("<.*?>", "0123456789", rule.rule) for rule in rules if method in rule.methods]
    return sorted(path for path in paths if not path.startswith(("/static/", "/healthz", "/sign-")))


def writes(rig):
    return rig.redis.info()["rdb_changes_since_last_save"]


def test_every_route_refuses_whoever_has_not_signed_in(rig, queue, console):
    queue.enqueue(jobs.note, job_id="a")
    other = start_console(rig)
    other.sign_in()
    console.sign_in()
    name, _, value = console.cookie.partition("=")
    before = writes(rig)
    assert min(len(routes("GET")), len(routes("POST"))) >= 10
    for cookie in (None, f"{name}={value[:-4]}AAAA", f"{name}={other.cookie.partition('=')[2]}"):
        for method in ("GET", "POST"):
            for path in routes(method):
                reply = console.request(method, f"{path}?id=a&queue=default", FORM, Cookie=cookie)
                assert (path, reply.status, "jobs.note" in reply.text) == (path, 401, False)
                assert "<h1>Sign in</h1>" in reply.text
    assert console.request("GET", "/?token=wrong", Cookie=None).status == 401
    assert (console.request("GET", "/healthz", Cookie=None).status, writes(rig)) == (200, before)


def test_every_change_refuses_a_foreign_origin_and_read_only_mode(rig, queue, console):
    queue.enqueue(jobs.note, job_id="a")
    read_only = start_console(rig, "--read-only")
    console.sign_in()
    read_only.sign_in()
    before = writes(rig)
    for path in routes("POST"):
        for origin in (None, "null", "http://evil.test", read_only.origin, f"{console.origin}.evil.test"):
            assert console.request("POST", path, FORM, Origin=origin).status == 403
        assert "read-only" in read_only.request("POST", path, FORM).text
    assert writes(rig) == before
    assert console.request("POST", "/queue/pause", FORM).status == 303
    assert (writes(rig) > before, "Paused default until" in console.process.log) == (True, True)
    for path in ("/queue?queue=default", "/job?id=a", "/jobs?state=waiting", "/limits"):
        assert read_only.request("GET", path).text.count('method="post"') == 1  # to sign out


def test_the_token_leaves_the_address_and_the_cookie_and_the_headers_are_strict(console):
    reply = console.sign_in()
    assert (reply.status, reply.headers["Location"]) == (303, "/")
    assert all(word in reply.headers["Set-Cookie"] for word in ("HttpOnly", "SameSite=Lax"))
    policy = console.request("GET", "/").headers["Content-Security-Policy"]
    assert ("default-src 'none'" in policy, "unsafe" in policy) == (True, False)
    statuses = [
        console.request("GET", "/", Host=host).status for host in ("localhost:1", "[::1]", "evil.test")
    ]
    assert statuses == [200, 200, 400]
    away = console.request("POST", "/queue/resume", FORM, Referer=f"{console.origin}//evil.test/")
    assert away.headers["Location"] == "/evil.test/"


@pytest.mark.parametrize("passed_on", ["/shop", ""])
def test_behind_a_proxy_that_keeps_or_strips_the_prefix(rig, passed_on):
    env = {"RQ_DELAYED_CONSOLE_TOKEN": f"{TOKEN}\n"}
    console = start_console(rig, "--public-url", "https://Ops.test:443/shop/", env=env)
    reply = console.request("GET", f"{passed_on}/errors?token={TOKEN}&func=a", Host="ops.test")
    assert (reply.headers["Location"], TOKEN in console.process.log) == ("/shop/errors?func=a", False)
    assert all(word in reply.headers["Set-Cookie"] for word in ("Secure", "Path=/shop"))
    console.cookie = reply.headers["Set-Cookie"].partition(";")[0]
    page = console.request("GET", f"{passed_on}/", Host="ops.test").text
    assert {link[:6] for link in re.findall('(?:href|src|action)="(/.*?)"', page)} == {"/shop/"}
    for origin, status in (("https://ops.test", 303), ("http://ops.test", 403)):
        assert (
            console.request("POST", f"{passed_on}/queue/pause", FORM, Host="ops.test", Origin=origin).status
            == status
        )


def test_no_page_or_change_unpickles_and_looking_writes_nothing(rig, queue, console):
    trap = app.Trap(rig.folder)
    made = [queue.enqueue(jobs.identity, trap), queue.enqueue(app.charge, trap, meta={"trap": trap})]
    rig.burst()
    made += [queue.enqueue_in(timedelta(hours=1), jobs.identity, trap), queue.enqueue(jobs.identity, trap)]
    queue.set_schedule("trapped", jobs.identity, args=[trap], meta={"trap": trap}, every=60)
    sprung, before = set(rig.folder.glob("sprung-*")), writes(rig)
    console.sign_in()
    group = re.search(r"/errors/\w+", console.request("GET", "/errors").text)[0]
    for path in (*routes("GET"), group):
        for job in made:
            assert console.request("GET", f"{path}?id={job.id}&queue=default&host=h&name=trapped").status in (
                200,
                404,
            )
    assert writes(rig) == before
    for action, state in (
        ("requeue", "failed"),
        ("run", "scheduled"),
        ("cancel", "waiting"),
        ("delete", "finished"),
    ):
        change = console.request("POST", "/changes/matching", {"action": action, "state": state}).headers[
            "Location"
        ]
        wait_for(lambda change=change: "/confirm" in console.request("GET", change).text)
        console.request("POST", f"{change}/confirm")
        wait_for(lambda change=change: "Go back</a>" in console.request("GET", change).text)
    assert [job.get_status() for job in made[1:]] == ["canceled"] * 3
    for action in ("run", "suspend", "resume", "delete"):
        console.request("POST", f"/schedules/{action}", {"name": "trapped"})
    assert (queue.count, queue.get_schedule("trapped")) == (1, None)
    assert set(rig.folder.glob("sprung-*")) == sprung != set()


def test_no_page_shows_redis_password_and_one_setting_hides_arguments(rig, queue):
    queue.enqueue(jobs.note, "ada@example.com", job_id="a")
    rig.redis.config_set("requirepass", "hunter2")
    for port in (rig.server.port, free_port()):
        console = start_console(rig, "--hide-arguments", "--url", f"redis://:hunter2@127.0.0.1:{port}")
        console.sign_in()
        text = "".join(console.request("GET", f"{path}?id=a&queue=default").text for path in routes("GET"))
        assert ("hunter2" in text + console.process.log, "ada@" in text) == (False, False)
        assert ("support.jobs.note(…)" if port == rig.server.port else "Redis doesn&#39;t answer") in text


@pytest.mark.parametrize("path", ["/errors/nonsense", "/job"])
def test_a_mistake_in_an_address_gets_a_page_that_says_so(console, path):
    console.sign_in()
    reply = console.request("GET", path)
    assert (reply.status, "That can&#39;t be shown" in reply.text) == (400, True)


@pytest.mark.parametrize("signum", [signal.SIGTERM, signal.SIGINT])
def test_it_listens_on_loopback_alone_and_stops_quietly(rig, console, signum):
    assert console.address.startswith("http://127.0.0.1:")
    again = rig.command("console", "--port", console.process.port)
    assert (again.exit_code(), "can't listen on 127.0.0.1" in again.log) == (1, True)
    console.process.signal(signum)
    assert (console.process.exit_code(), "Traceback" in console.process.log) == (0, False)


def test_a_command_that_redis_refuses_is_not_shown_as_an_outage(rig, queue, console):
    queue.enqueue(jobs.note)
    console.sign_in()
    rig.redis.execute_command("ACL", "SETUSER", "default", "-smembers", "-sscan")
    assert "Redis refused a request" in console.request("GET", "/jobs").text
