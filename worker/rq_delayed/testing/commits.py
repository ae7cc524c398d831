"""Django's `TestCase` keeps a transaction open, so what a job does `on_commit` would never happen."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def commit_hooks_run() -> Iterator[None]:
    """Around a job: runs the hooks that it has added, as the commits in a real worker would."""
    db, conf = sys.modules.get("django.db"), sys.modules.get("django.conf")
    known = db.connections.all(initialized_only=True) if db and conf and conf.settings.configured else ()
    earlier = [(each, len(each.run_on_commit)) for each in known if each.in_atomic_block]
    try:
        yield
    finally:
        for connection, count in earlier:
            while len(connection.run_on_commit) > count:
                _savepoints, hook, _is_robust = connection.run_on_commit.pop(count)
                hook()
