"""Keeps the `os._exit` at the end of `main_work_horse` from ending a process that has more to do.

Only an app that overrides that method gets this patch.
"""

import os
import sys
from typing import NoReturn

from rq_delayed.rq_adapter.stand_ins import leave_horse_if_in_one


def catch_horse_exits() -> None:
    real_exit = os._exit

    def _exit(status: int) -> NoReturn:
        leave_horse_if_in_one(status, sys._getframe(1).f_code.co_name)
        real_exit(status)

    os._exit = _exit
