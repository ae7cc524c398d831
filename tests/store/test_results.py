import threading

from support import jobs
from support.waiting import wait_for


def test_a_first_result_takes_a_fraction_of_the_memory_that_rq_s_does(rig):
    def used():
        return rig.redis.info("memory")["used_memory"]  # MEMORY USAGE doesn't count a stream's spare room

    done = rig.queue.enqueue_many([rig.queue.prepare_data(jobs.identity, [1]) for _ in range(500)])
    rig.burst("--concurrency", 8, "--quiet")
    streams = [f"rq:results:{job.id}" for job in done]
    [(_, fields)] = rig.redis.xrange(streams[0])

    with_ours = used()
    assert rig.redis.delete(*streams) == len(done)
    without = used()
    for stream in streams:
        rig.redis.xadd(stream, fields, maxlen=10)

    assert with_ours - without < (used() - without) / 3
    assert not rig.redis.keys("*draft*")


def test_a_result_wakes_whoever_blocks_for_it(rig):
    job, results = rig.queue.enqueue(jobs.identity, 1), []
    waiter = threading.Thread(target=lambda: results.append(job.latest_result(timeout=30)))
    waiter.start()
    wait_for(lambda: rig.redis.info("clients")["blocked_clients"])
    rig.burst()
    waiter.join()

    assert [result.return_value for result in results] == [1]
