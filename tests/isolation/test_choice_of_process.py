"""When a job has a process of its own."""

import pytest

from isolation import app

OWN, LASTING = [1, 1, 1], [1, 2, 3]
RQ_WORKER = "-m rq.cli worker"


@pytest.mark.parametrize(
    ("flags", "variables", "lengths"),
    [
        ([], {}, OWN),
        (["--preload", "isolation.app"], {}, OWN),
        (["--processes", 2], {}, OWN),
        (["--max-memory", "4Gi"], {}, OWN),
        (["--app", RQ_WORKER], {}, OWN),
        (["--max-jobs-per-process", 0], {}, LASTING),
        (["--max-jobs-per-process", 2], {}, [1, 2, 1]),
        (["--concurrency", 2], {}, LASTING),
        (["--lifespan", "contextlib:ExitStack"], {}, LASTING),
        (["--worker-class", "rq.SimpleWorker"], {}, LASTING),
        (["--app", f"{RQ_WORKER} -w isolation.app.OwnSimpleWorker"], {}, LASTING),
        ([], {"RQ_DELAYED_LASTING_PROCESSES": "true"}, LASTING),
        (["--max-jobs-per-process", 1], {"RQ_DELAYED_LASTING_PROCESSES": "true"}, OWN),
        (["--max-jobs-per-process", 1, "--concurrency", 2, "-w", "rq.SimpleWorker"], {}, OWN),
    ],
    ids=str,
)
def test_a_process_lasts_only_if_a_setting_asks_for_it(rig, queue, flags, variables, lengths):
    enqueued = []
    for _ in range(3):
        enqueued.append(queue.enqueue(app.count_runs, depends_on=enqueued[-1:]))
    rig.burst(*flags, env=variables)
    assert [job.return_value() for job in enqueued] == lengths
