"""The process that forks a job process's work horses.

It has none of our threads, so it is safe to fork. It does nothing else, so a fork makes it copy few pages.
Work horses take two channels in turns: while one has a job, the next is forked on the other channel.
"""

import gc
import os
import struct
from collections.abc import Sequence
from functools import partial

from rq_delayed.worker import forking
from rq_delayed.worker.horses.channel import Channel
from rq_delayed.worker.horses.horse import Horse
from rq_delayed.worker.horses.rehearsal import rehearse
from rq_delayed.worker.process.local import Setting

# The channel of a work horse that has exited, and its code. After any code but 0, that channel gets no other.
EXIT = struct.Struct("ii")


def fork_horses(setting: Setting, channels: Sequence[Channel], exits: int) -> None:
    """Writes each `EXIT` to the descriptor `exits`. Returns once no work horse is left."""
    forking.die_with_parent()
    rehearse(setting)
    horse = Horse(setting)
    gc.freeze()
    alive: dict[int, int] = {}  # by pid, its channel
    vacant = [0, 1]
    not_for = [[exits, other.reader, other.writer] for other in reversed(channels)]

    def become_horse(index: int) -> None:
        for descriptor in not_for[index]:
            os.close(descriptor)
        horse.run(channels[index])

    while True:
        try:
            while vacant:
                alive[forking.fork("work horse", partial(become_horse, vacant[0]))] = vacant[0]
                del vacant[0]
        except OSError as error:  # the end of a job may make room
            if not alive:
                setting.report.fail(f"can't fork a work horse: {error.strerror}")
        if not alive:
            return
        pid, status = forking.waitpid(-1, 0)
        index, code = alive.pop(pid), os.waitstatus_to_exitcode(status)
        try:
            os.write(exits, EXIT.pack(index, code))
        except BrokenPipeError:  # the job process has died, and the signal of that is on its way
            return
        if code == 0:
            vacant.append(index)
        else:
            not_for[1 - index] = [exits]
            channels[index].close()
