"""Preloaded, this moves the worker's clock by CLOCK_SKEW seconds from Redis's."""

import os
import sys
import time
from datetime import timedelta

import rq.utils

SKEW = float(os.environ["CLOCK_SKEW"])
true_time, true_now = time.time, rq.utils.now


def skewed_time():
    return true_time() + SKEW


def skewed_now():
    return true_now() + timedelta(seconds=SKEW)


time.time = skewed_time
for name, module in list(sys.modules.items()):
    if name.startswith("rq") and vars(module).get("now") is true_now:  # each has imported it by name
        module.now = skewed_now
