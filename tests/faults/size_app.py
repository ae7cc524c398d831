import random
import zlib

from rq import Retry, get_current_job

from support import jobs
from support.journal import Journal


def noise(size):
    """The same for each size, and RQ's compression gains nothing on it."""
    return random.Random(size).randbytes(size)


def checksum(payload):
    return zlib.crc32(payload)


def zeros(size):
    return bytes(size)


def size_of_meta(payload):
    return len(get_current_job().meta["blob"])


def grow_meta_and_fail_once(name, size):
    job = get_current_job()
    job.meta[f"run {len(job.meta)}"] = noise(size)
    job.save_meta()
    return jobs.fail_once(name)


def fail_at_length(size):
    raise ValueError(noise(size).hex())


def noise_after_a_failure(name, size):
    jobs.fail_once(name)
    return noise(size)


def noise_after_a_retry(name, size):
    jobs.note(name)
    return Retry(1) if len(Journal().entries("start", name)) == 1 else noise(size)
