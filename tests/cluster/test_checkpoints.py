from support.cluster import eventually, worker_names
from support.deploys import deploy, orders, wait_idle
from support.scaling import history

STEPS_A_SECOND = 20


def test_a_job_with_checkpoints_goes_through_three_rolling_updates_and_a_kill(namespace):
    def wait_for_start(number):
        eventually(lambda: history(namespace, job) == ["start"] * number)
        before = len(orders(namespace, "steps()"))
        eventually(lambda: len(orders(namespace, "steps()")) > before + STEPS_A_SECOND)

    deploy(namespace, "1", strategy="RollingUpdate")
    job = orders(namespace, "start_export()")
    for number in (1, 2, 3):
        wait_for_start(number)
        deploy(namespace, str(number + 1), strategy="RollingUpdate")
    wait_for_start(4)
    steps = orders(namespace, "steps()")
    assert steps == list(range(len(steps)))

    [pod] = worker_names(namespace)
    namespace.kubectl("exec", pod, "--", "python", "-c", "import orders; orders.kill_export()")
    wait_for_start(5)
    orders(namespace, "hurry()")
    assert wait_idle(namespace)["finished"] == 1
    steps = orders(namespace, "steps()")
    assert set(steps) == set(range(steps[-1] + 1))
    assert len(steps) - len(set(steps)) <= STEPS_A_SECOND
