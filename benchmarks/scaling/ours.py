"""The operator's own decision and retirement functions, fed by a simulation in place of a timer."""

from bisect import bisect_right

from rq_delayed_operator.scaling.decision import Memory, decide
from rq_delayed_operator.scaling.fleet import Fleet, Pod
from rq_delayed_operator.scaling.retirement import next_step
from rq_delayed_operator.snapshot.load import Load, ProcessLoad, QueueLoad, Reading, horizons
from rq_delayed_operator.spec.resource import Spec
from scaling.simulation import Simulation


class Operator:
    def __init__(self, simulation: Simulation) -> None:
        self._horizons = horizons(Spec(image="simulated", workers=[simulation.pool]))
        self._scheduled = [job.due for job in simulation.jobs if job.scheduled]
        self._memory = Memory()

    def __call__(self, simulation: Simulation) -> int:
        workers = {worker.name: worker for worker in simulation.replicas}
        fleet = Fleet(len(workers), tuple(Pod(each.name, each.ready, each.mark) for each in workers.values()))
        reading = Reading(simulation.now, self._horizons, self._load(simulation))
        replicas, _, self._memory = decide(simulation.pool, [simulation.pool], fleet, reading, self._memory)
        step = next_step(fleet, replicas, reading.load.workers, simulation.now)
        for name, mark in step.marks.items():
            workers[name].mark = mark
        return step.replicas

    def _load(self, simulation: Simulation) -> Load:
        now = simulation.now
        past = bisect_right(self._scheduled, now)
        processes = [
            ProcessLoad(
                name=worker.name,
                pod=worker.name,
                slots=simulation.pool.slots,
                running=len(worker.started_at),
                busy_seconds=worker.busy_seconds + sum(now - at for at in worker.started_at.values()),
                retired="" if worker.started_at else worker.mark.token,
            )
            for worker in simulation.workers
            if worker.ready
        ]
        queue = QueueLoad(
            waiting=len(simulation.queue),
            scheduled=len(self._scheduled) - past,
            running=sum(process.running for process in processes),
            due_within=[bisect_right(self._scheduled, now + ahead) - past for ahead in self._horizons],
            finished=simulation.finished,
            failed=0,
            run_seconds=simulation.run_seconds,
        )
        return Load(time=now, queues={"default": queue}, workers=processes)
