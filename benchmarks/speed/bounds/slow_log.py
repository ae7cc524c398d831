"""Redis's SLOWLOG, with our scripts by name."""

from functools import cache
from pathlib import Path

from rq_delayed.store import scripts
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
    if verb.upper() == "EVALSHA" and subject in _script_names():
        return _script_names()[subject]
    return f"`{verb} {subject[:40]}`"


@cache
def _script_names():
    """By digest."""
    files = Path(scripts.__file__).parent.rglob("*.lua")
    names = [f"{file.parent.name}.{file.stem}" for file in files if file.read_bytes().startswith(b"#!lua")]
    return {scripts.script(name, allow_oom).sha: name for name in names for allow_oom in (False, True)}
