"""The commands in the managed Redis's container, run beside local servers."""

import os
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest
from rq import Queue

from support import jobs
from support.managed_redis import container, stateful_set, template
from support.servers import RedisServer

# redis-cli and redis-check-rdb are installed beside the server.
PATH = f"{Path(shutil.which('redis-server') or '.').resolve().parent}{os.pathsep}{os.environ['PATH']}"


class Pod:
    """A Redis with the files and the environment that its pod would have."""

    def __init__(self, folder, prefix="rq", more_config=()):
        self.password = f"pass word{secrets.token_hex(8)}"
        config = [f'requirepass "{self.password}"', "appendonly yes", "repl-diskless-sync-delay 0"]
        self.server = RedisServer(folder, *config, *more_config, password=self.password)
        self.redis, self.data = self.server.client, self.server.folder
        self.url = f"redis://:{self.password.replace(' ', '%20')}@127.0.0.1:{self.server.port}/0"
        self.queue = Queue(connection=self.redis)
        made = stateful_set(redis={"keyPrefix": prefix})
        self.scripts = folder / f"scripts-{self.server.port}"
        self.scripts.mkdir()
        annotations = template(made)["metadata"]["annotations"]
        for annotation, text in (each for each in annotations.items() if each[0].startswith("scripts.")):
            file = self.scripts / annotation.partition("/")[2]
            file.write_text(text)
            file.chmod(0o555)
        self.env = {each["name"]: each["value"] for each in container(made)["env"] if "value" in each} | {
            "PATH": PATH,
            "REDIS_PORT": str(self.server.port),
            "REDIS_PASSWORD": self.password,
            "REDIS_MEMORY_LIMIT": str(2**30),
        }

    def start(self, name, *args, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [self.scripts / name, *args]
        return subprocess.Popen(command, env=self.env, start_new_session=True, **pipes | options)

    def finish(self, process, given=None):
        """Returns its output, or raises with what it said."""
        output, said = process.communicate(given, timeout=60)
        assert self.password[-16:].encode() not in (output or b"") + said
        if process.returncode:
            raise RuntimeError(said.decode())
        return output

    def backup(self):
        return self.finish(self.start("backup"))

    def restore(self, backup, *flags):
        return self.finish(self.start("restore", *flags), backup).decode()

    def state(self):
        """Every key of database 0, and the other databases that hold any."""
        return {key: self.redis.dump(key) for key in self.redis.scan_iter()}, set(self.redis.info("keyspace"))

    def restart(self):
        self.server.kill()
        self.server.start()


@pytest.fixture
def make_pod(tmp_path):
    pods = []

    def make(**options):
        pods.append(Pod(tmp_path, **options))
        return pods[-1]

    yield make
    for pod in pods:
        pod.server.kill()


@pytest.fixture
def pod(make_pod):
    return make_pod()


@pytest.fixture(scope="session")
def backup(tmp_path_factory):
    """Of 20 waiting jobs, with 4 MB of arguments that don't compress."""
    pod = Pod(tmp_path_factory.mktemp("backup"))
    try:
        for _ in range(20):
            pod.queue.enqueue(jobs.note, secrets.token_bytes(200_000))
        return pod.backup()
    finally:
        pod.server.kill()
