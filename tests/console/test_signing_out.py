"""A copy of the cookie is of no use after signing out, and a change that is then refused says so."""

import pytest

from console.test_guard import TOKEN
from console.visiting import start_console
from support import jobs
from support.waiting import wait_for


def test_a_copy_of_the_cookie_is_refused_also_after_a_restart_or_an_outage(rig):
    console = start_console(rig, "--token", TOKEN, "--read-only")

    def new_cookie(earlier=""):
        console.cookie = earlier
        console.sign_in(f"token={TOKEN}")
        return console.cookie

    def statuses(of, *cookies):
        return [of.request("GET", "/jobs", Cookie=cookie).status for cookie in cookies]

    first = new_cookie()
    renewed, in_outage, other = new_cookie(first), new_cookie(), new_cookie()
    rig.server.kill()
    console.request("POST", "/sign-out", Cookie=in_outage)
    assert statuses(console, in_outage, other) == [401, 503]
    rig.server.start()
    wait_for(lambda: rig.redis.zcard("rq:dq:v1:sign-outs"))
    rig.redis.config_set("maxmemory", 1)
    console.request("POST", "/sign-out", Cookie=renewed)
    rig.redis.config_set("maxmemory", 0)
    assert statuses(console, first, renewed, in_outage, other) == [401, 401, 401, 200]

    console.process.stop()
    restarted = start_console(rig, "--token", TOKEN)
    rig.redis.execute_command("ACL", "SETUSER", "default", "-zscore")
    assert statuses(restarted, first) == [503]  # it can't tell, so it shows nothing
    rig.redis.execute_command("ACL", "SETUSER", "default", "+zscore")
    assert statuses(restarted, first, renewed, in_outage, other) == [401, 401, 401, 200]
    assert 0 < rig.redis.ttl("rq:dq:v1:sign-outs") <= 12 * 3600


@pytest.mark.slow
def test_a_change_that_is_sent_after_signing_out_is_said_not_to_be_made(queue, console, visitor):
    job, token = queue.enqueue(jobs.note), console.address.partition("=")[2]
    page = visitor.open("/jobs?state=waiting").page
    page.request.post(f"{console.origin}/sign-out", headers={"Origin": console.origin})  # as in another tab
    for button, typed in (
        ("Delete all…", {}),
        ("Sign in", {"token": "wrong"}),
        ("Sign in", {"token": token}),
    ):
        assert "Your change was not made" in visitor.press(button, **typed).page.inner_text("body")
    visitor.sees(job.id).press("Sign out").press("Sign in", token=token)
    assert "not made" not in page.inner_text("body")
    visitor.complaints[:] = [line for line in visitor.complaints if "401" not in line]
