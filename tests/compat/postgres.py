"""A real PostgreSQL on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg

from support.servers import free_port
from support.waiting import wait_for


class Postgres:
    def __init__(self):
        found = shutil.which("postgres")
        assert found, "postgres is not on PATH: `make test-local` installs it"
        self._programs = Path(found).resolve().parent
        self._folder, self.port = Path(tempfile.mkdtemp(prefix="postgres-")), free_port()
        self._data = self._folder / "data"
        self._options = {"cwd": self._folder}
        if os.geteuid() == 0:  # which it refuses
            shutil.chown(self._folder, "nobody")
            self._options["user"] = "nobody"
        initdb = [self._programs / "initdb", "--no-sync", "--auth=trust", "--username=postgres", self._data]
        subprocess.run(initdb, check=True, **self._options)
        self.start()

    def start(self):
        flags = ["-F", "-D", self._data, "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self._process = subprocess.Popen([self._programs / "postgres", *flags], **self._options)
        wait_for(self._answers, message="PostgreSQL didn't start")

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def execute(self, statements):
        with self._connect() as connection:
            connection.execute(statements)

    def query(self, statement):
        with self._connect() as connection:
            return [value for (value,) in connection.execute(statement)]

    def _connect(self):
        return psycopg.connect(host="127.0.0.1", port=self.port, user="postgres")

    def _answers(self):
        assert self._process.poll() is None
        with suppress(psycopg.OperationalError):
            return self.query("SELECT 1")
        return False
