from rq import Retry, get_current_job

from support import jobs


def set_and_run(function, name, **attributes):
    for attribute, value in attributes.items():
        setattr(get_current_job(), attribute, value)
    return function(name)


def ask_for_retry(name, interval):
    jobs.note(name)
    return Retry(1, [interval])
