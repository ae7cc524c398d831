"""One Redis server: its makes, passwords, users and TLS."""

import pytest

from support import jobs
from support.deployments import Authority, assert_runs_jobs

PASSWORD = "p@ss/w#rd?$(x)"
QUOTED_PASSWORD = "p%40ss%2Fw%23rd%3F%24%28x%29"


def assert_no_password(*texts):
    for text in texts:
        assert "w#rd" not in text
        assert "w%23rd" not in text


@pytest.mark.slow
@pytest.mark.parametrize("program", ["valkey-server", "redis-server@7.0"])
def test_jobs_run_and_are_handed_back_on(rig, journal, program):
    rig.use(rig.start_redis(program=program))
    worker = rig.worker("--with-timer")
    assert_runs_jobs(rig)
    job = rig.queue.enqueue(jobs.gated, "slow")
    journal.wait("start", "slow")
    worker.interrupt()
    assert rig.queue.job_ids == [job.id]


@pytest.mark.parametrize("given", ["in the URL", "in a variable"])
def test_a_password(rig, given):
    rig.use(rig.start_redis(f'requirepass "{PASSWORD}"', password=PASSWORD))
    env = {"RQ_DELAYED_REDIS_PASSWORD": PASSWORD}
    if given == "in the URL":
        env = {"RQ_REDIS_URL": rig.server.url.replace("//", f"//:{QUOTED_PASSWORD}@") + "\n"}
    worker = rig.worker("--with-timer", "--verbose", env=env)
    assert_runs_jobs(rig)
    assert_no_password(worker.log)


def test_an_acl_user_confined_to_rqs_keys(rig):
    rig.redis.execute_command(
        *["ACL", "SETUSER", "shop", "on", ">secret", "~rq:*", "&rq:*", "+@all", "-@dangerous", "+info"]
    )
    worker = rig.worker("--with-timer", "--url", rig.server.url.replace("//", "//shop:secret@"))
    assert_runs_jobs(rig)
    assert "WARNING" not in worker.log


def test_a_wrong_password_is_named_and_ends_no_process(rig):
    rig.use(rig.start_redis("requirepass right", password="right"))
    env = {"RQ_DELAYED_REDIS_PASSWORD": PASSWORD}
    worker, timer = rig.command("worker", env=env, http=True), rig.timer(env=env, http=True)
    for process, path in ((worker, "/readyz"), (timer, "/load")):
        process.wait_for_log("Redis refused the user or password")
        status, body = process.get(path)
        assert (status, process.get("/healthz")[0]) == (503, 200)
        assert "refused the user or password" in body["error"]
        assert_no_password(process.log, body["error"])

    rig.redis.config_set("requirepass", PASSWORD)
    assert_runs_jobs(rig)


@pytest.mark.parametrize(
    "url", [f"redis://:{PASSWORD}@127.0.0.1", "redis://u:1/w#rd@127.0.0.1", "127.0.0.1:6379"]
)
def test_a_url_that_cannot_be_read_is_refused_without_quoting_it(rig, url):
    worker = rig.command("worker", env={"RQ_REDIS_URL": url})
    assert worker.exit_code() == 1
    assert worker.log.startswith("Error: the Redis URL can't be read")
    assert_no_password(worker.log)


def test_tls_with_a_private_ca(rig):
    authority = Authority(rig.folder)
    rig.use(rig.start_redis(*authority.config(), **authority.client))
    url = rig.server.url.replace("redis:", "rediss:")

    untrusting = rig.command("worker", "--burst", "--url", url)
    assert untrusting.exit_code() == 1
    assert "certificate verify failed" in untrusting.log

    rig.worker("--with-timer", "--url", url, "--redis-ca-file", authority.file)
    assert_runs_jobs(rig)
