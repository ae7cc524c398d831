"""Backups and restores that go wrong say why, and change nothing."""

import gzip
import os
import pty
import signal
import subprocess
from contextlib import contextmanager

import pytest

from support import jobs
from support.waiting import wait_for


@contextmanager
def refused(pod, cause):
    before = pod.state()
    with pytest.raises(RuntimeError, match=cause) as caught:
        yield
    assert str(caught.value).count("\n") == 1, "one line"
    assert pod.state() == before
    assert not (pod.data / "restore").exists()


@pytest.fixture
def pod(pod):
    pod.queue.enqueue(jobs.note, "precious")
    return pod


def flip(data):
    return data[:100_000] + bytes([data[100_000] ^ 1]) + data[100_001:]


def test_a_bad_file_is_refused(pod, backup):
    rdb = gzip.decompress(backup)
    as_text = backup.decode("cp437")
    for file, cause in [
        (b"", "empty"),
        (b"error: pods not found\n", "not a backup"),
        (gzip.compress(b"hello"), "not a backup"),
        (backup[:-1], "truncated or damaged"),
        (backup[:2], "truncated or damaged"),
        (flip(backup), "truncated or damaged"),
        (backup.replace(b"\n", b"\r\n"), "truncated or damaged"),
        (rdb[: len(rdb) // 2], "truncated or damaged"),
        (flip(rdb), "truncated or damaged"),
        (as_text.encode("utf-16"), "PowerShell"),
        (as_text.encode("ascii", "replace"), "PowerShell"),
        (backup.decode(errors="replace").encode(), "PowerShell"),
        (b"REDIS0099" + rdb[9:], "from a newer"),
    ]:
        with refused(pod, f"{cause}.*Nothing was changed"):
            pod.restore(file, "--replace")


def test_a_backup_that_does_not_fit_in_memory_is_refused(pod, backup):
    pod.redis.config_set("maxmemory", "4mb")
    with refused(pod, "too big for maxmemory, which is 4 MiB"):
        pod.restore(backup, "--replace")

    pod.redis.config_set("maxmemory", 0)
    pod.env["REDIS_MEMORY_LIMIT"] = str(6 * 2**20)
    with refused(pod, "too big for maxmemory, which is 3 MiB"):
        pod.restore(backup, "--replace")


def test_a_backup_under_another_key_prefix_is_refused(make_pod, backup):
    pod = make_pod(prefix="{shop}")
    with refused(pod, 'no queues under the key prefix "{shop}"'):
        pod.restore(backup)


def test_jobs_and_the_apps_own_keys_are_replaced_only_with_the_flag(pod, backup):
    with refused(pod, "holds jobs.*--replace"):
        pod.restore(backup)
    with refused(pod, "only flag is --replace"):
        pod.restore(backup, "--force")
    pod.redis.flushdb()
    pod.redis.set("session:1", "x")
    with refused(pod, "not RQ's.*--replace"):
        pod.restore(backup)

    assert "Jobs waiting: 20." in pod.restore(backup, "--replace")
    assert not pod.redis.exists("session:1")


def test_the_spare_database_is_not_taken_from_an_app(pod, backup):
    pod.redis.set("cache", "x")
    pod.redis.move("cache", 15)
    with refused(pod, "database 15"):
        pod.restore(backup, "--replace")


def test_a_redis_without_a_command_of_the_last_step_is_left_as_it_was(make_pod, backup):
    pod = make_pod(more_config=['rename-command FLUSHDB ""'])
    pod.redis.set("rq:job:live", 1)
    with refused(pod, "a restore needs FLUSHDB"):
        pod.restore(backup, "--replace")


def test_a_terminal_is_refused(pod):
    ours, theirs = pty.openpty()
    try:
        for command, stream in [("backup", "stdout"), ("restore", "stdin")]:
            with refused(pod, "a terminal would mangle"):
                pod.finish(pod.start(command, **{stream: theirs}))
    finally:
        os.close(ours)
        os.close(theirs)


def waiting_for_its_input(pod, *flags):
    restore = pod.start("restore", *flags)
    wait_for(lambda: "db15" in pod.redis.info("keyspace"))
    return restore


def test_a_job_that_arrives_during_a_restore_is_not_lost(make_pod, backup):
    pod = make_pod()
    restore = waiting_for_its_input(pod)
    with pytest.raises(RuntimeError, match="another restore is under way"):
        pod.restore(backup)
    job = pod.queue.enqueue(jobs.note, "late")
    with pytest.raises(RuntimeError, match="holds jobs"):
        pod.finish(restore, backup)
    assert (pod.queue.job_ids, set(pod.redis.info("keyspace"))) == ([job.id], {"db0"})


def test_a_restore_that_is_killed_as_it_moves_keys_loses_nothing_and_can_be_repeated(pod, backup):
    keys, _ = pod.state()
    with waiting_for_its_input(pod, "--replace") as restore:
        pod.redis.client_pause(60_000, all=False)
        restore.stdin.write(backup)
        restore.stdin.close()
        wait_for(lambda: any(client["cmd"] == "restore" for client in pod.redis.client_list()))
        os.killpg(restore.pid, signal.SIGKILL)
    pod.redis.client_unpause()
    assert pod.state()[0] == keys
    pod.restart()
    assert pod.queue.count == 1

    pod.restore(backup, "--replace")
    assert (pod.queue.count, set(pod.redis.info("keyspace"))) == (20, {"db0"})


def test_a_backup_that_breaks_off_fails_and_leaves_a_file_that_fails_too(pod, make_pod, tmp_path):
    pod.redis.mset({f"key-{number}": os.urandom(100_000) for number in range(50)})
    pod.redis.config_set("rdb-key-save-delay", 100_000)
    file = tmp_path / "backup.rdb.gz"
    with file.open("wb") as output:
        backup = pod.start("backup", stdout=output)
    wait_for(lambda: file.stat().st_size)
    pod.redis.client_kill_filter(_type="replica")
    with pytest.raises(RuntimeError, match=r"the backup is incomplete: \w"):
        pod.finish(backup)

    assert subprocess.run(["gzip", "-t", file], capture_output=True).returncode == 1
    with pytest.raises(RuntimeError, match="truncated or damaged"):
        make_pod().restore(file.read_bytes())


def test_each_command_says_when_redis_is_away(pod):
    pod.server.kill()
    for command in ("backup", "restore", "suspend"):
        with pytest.raises(RuntimeError, match=f"{command}: Redis is not ready: .*refused"):
            pod.finish(pod.start(command))


@pytest.mark.parametrize("cause", ["jobs", "a flag", "no Redis"])
def test_a_refusal_reads_all_of_its_input_or_kubectl_exec_would_never_return(pod, backup, cause):
    pod.queue.enqueue(len, "")
    if cause == "no Redis":
        pod.server.kill()
    with pod.start("restore", *["--what"] * (cause == "a flag")) as restore:
        restore.stdin.write(backup)  # raises if the other end is closed first
        restore.stdin.close()
        assert restore.wait(60) == 1
