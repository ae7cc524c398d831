"""Real Redis servers on loopback."""

import random
import socket
import subprocess
from contextlib import suppress

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from support.waiting import wait_for

_reservations = []


def free_port():
    """A closed port that stays ours: below the ephemeral range, and reserved by its UDP twin."""
    while True:
        port = random.SystemRandom().randrange(15000, 32000)
        reservation = socket.socket(type=socket.SOCK_DGRAM)
        with suppress(OSError), socket.socket() as probe:
            reservation.bind(("127.0.0.1", port))
            probe.bind(("", port))
            _reservations.append(reservation)
            return port
        reservation.close()


class RedisServer:
    """`config` is lines of redis.conf, in which {port} stands for its port."""

    def __init__(self, folder, *config, program="redis-server", flags=(), **client_options):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.folder = folder / f"redis-{self.port}"
        self.folder.mkdir()
        lines = ["port {port}", "bind 127.0.0.1", "logfile log", *([] if flags else ['save ""']), *config]
        (self.folder / "redis.conf").write_text("\n".join(lines).replace("{port}", str(self.port)) + "\n")
        self._command = [program, str(self.folder / "redis.conf"), *flags]
        self.client = Redis("127.0.0.1", self.port, retry=Retry(NoBackoff(), 0), **client_options)
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._command, cwd=self.folder)
        wait_for(self._answers, 120, message="Redis didn't start")  # it may have a long log to replay

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.client.connection_pool.disconnect()

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(RedisError):
            return self.client.ping()
        return False
