from rq_delayed import Snooze
from speed.apps import work


async def hold_its_key():
    work.noop()
    raise Snooze(86400, hold="key")
