"""Takes a job that does nothing through a work horse's code, in the forker.

Python's first runs of any code fill its caches and specialize its instructions. Left to each work horse, that
would add to the pages that it has to copy. None of the app's code runs, and Redis hears nothing of it.
"""

import threading
import time
import zlib
from dataclasses import replace

from rq_delayed.model.claims import Claim
from rq_delayed.worker.forking import die_with_parent
from rq_delayed.worker.horses.channel import Channel
from rq_delayed.worker.horses.horse import Horse
from rq_delayed.worker.process.local import Setting
from rq_delayed.worker.shared import Report

RUNS = 60  # Python 3.11 specializes a function after 8 calls, and tries an instruction again after 50


def do_nothing() -> None:
    pass


def rehearse(setting: Setting) -> None:
    """Call it before the real `Horse` is made, which then replaces this one's signal handlers and hooks."""
    if not (host := setting.app.host.without_the_app()):
        return
    app = replace(setting.app, host=host, framework_contexts=(), job_contexts=(), is_traced=False)
    horse = Horse(setting._replace(app=app, report=Report()))
    call = zlib.compress(host.serializer.dumps((f"{__name__}.do_nothing", None, (), {})))
    near, far = Channel.pair()
    for _ in range(RUNS):
        claim = Claim(time.time(), b"rehearsal:0", b"", [b"data", call, b"timeout", b"180"])
        claim.unpack_if_small()
        near.send(claim.as_plain())
        horse.take_job(far)
        near.receive()
        die_with_parent()
        threading._after_fork()  # type: ignore[attr-defined]  # the dearest of what each fork runs
    near.close()
    far.close()
