"""Redis's SLOWLOG, with our scripts by name."""

import re

from speed.bounds.scene import SEEDER

SETTINGS = {"slowlog-log-slower-than": 1000, "slowlog-max-len": 1_000_000}


class SlowLog:
    def __init__(self, redis):
        self._redis, self._before = redis, redis.config_get("slowlog-*")
        self._configure(SETTINGS)

    def close(self):
        self._configure(self._before)

    def take(self):
        """The milliseconds and the name of each slow call since the last time, but for the seeding's."""
        entries = self._redis.slowlog_get(-1)
        self._redis.slowlog_reset()
        return [
            (entry["duration"] / 1000, _name(entry["command"]))
            for entry in entries
            if entry["client_name"] != SEEDER.encode() and not entry["command"].startswith(b"SLOWLOG")
        ]

    def _configure(self, settings):
        for name, value in settings.items():
            self._redis.config_set(name, value)


def _name(command):
    verb, subject, *_ = *command.decode(errors="replace").split(), ""
    script = re.search(rb'{"script":"([\w.]+)"', command)
    return f"`{script[1].decode()}`" if script else f"`{verb} {subject[:40]}`"
