"""What is wrong on a queue."""

from collections.abc import Iterator
from datetime import datetime

from rq_delayed.health.wording import as_argument, concern, quoted
from rq_delayed.model.words import counted, duration
from rq_delayed.store.health.survey import Outcomes, Symptoms, Thresholds
from rq_delayed_protocol.concerns import Code, Concern

RECENT_MINUTES = 15
MOST_FAILING_JOBS = 0.05
# Attempts that will be retried are no concern until most fail.
MOST_FAILING_ATTEMPTS, FEWEST_FAILING_ATTEMPTS = 0.5, 10
LONGEST_WAIT_SECONDS = 300
POD_START_SECONDS = 120
IDLE_SECONDS = 15
OVERDUE_SECONDS = 60


def thresholds(now: float) -> Thresholds:
    return Thresholds(
        failures_since=now - 60 * RECENT_MINUTES,
        waited_since=now - LONGEST_WAIT_SECONDS,
        overdue_seconds=OVERDUE_SECONDS,
    )


def concerns_of(queue: Symptoms, now: float, *, has_worker: bool, are_idle: bool) -> Iterator[Concern]:
    """`are_idle`: its only workers are stock ones that are registered as idle."""

    def make(code: Code, problem: str, advice: str, detail: str) -> Concern:
        return concern(code, "queue", queue.queue, problem, advice, detail)

    name, argument = quoted(queue.queue), as_argument(queue.queue)
    waited = _seconds_since(queue.oldest, now)
    if are_idle and waited > IDLE_SECONDS:
        has_worker = False  # it would have taken the job. RQ's record outlives a killed worker by minutes
    waiting = f"{counted(queue.waiting, 'job')} waiting" + (
        f", one for {duration(waited)}" if waited >= 1 else ""
    )
    later = {"scheduled job": queue.scheduled, "schedule": queue.schedules}
    to_come = " and ".join(counted(count, noun) for noun, count in later.items() if count)

    if not (has_worker or queue.has_timer) and (queue.waiting or to_come):
        advice = "Add it to a pool or a worker's queues, or correct its name where its jobs are added"
        figures = ", ".join(filter(None, (waiting if queue.waiting else "", to_come)))
        yield make("UnservedQueue", f"No worker or timer serves the queue {name}", advice, figures)
    elif to_come and not queue.has_timer:
        problem = f"No timer serves the queue {name}, so its delayed jobs and schedules won't start"
        yield make("NoTimer", problem, f"Run `rq-delayed timer {argument}`", to_come)
    elif to_come:
        problem = f"The queue {name} has a timer, but its due jobs are not moved to it"
        yield make("JobsOverdue", problem, "Read that timer's log", f"one is {duration(queue.late)} late")

    # A rule keeps jobs waiting on purpose, and an operator's pool has no pods for them meanwhile.
    if queue.waiting and has_worker:
        if waited > LONGEST_WAIT_SECONDS and not queue.held_by:
            problem = f"Jobs on the queue {name} wait over {duration(LONGEST_WAIT_SECONDS)}"
            yield make("JobsWaiting", problem, "Add workers, or see what keeps them busy", waiting)
    elif queue.waiting and queue.has_timer and queue.is_scaled:
        if (waited > POD_START_SECONDS or not queue.oldest) and not queue.held_by:
            yield make(
                "NoWorker", f"The queue {name} has no worker", "`kubectl describe dq` says why", waiting
            )
    elif queue.waiting and queue.has_timer and queue.held_by != "paused":
        advice = f"Run `rq-delayed worker {argument}`, or correct its name where its jobs are added"
        yield make("NoWorker", f"The queue {name} has no worker", advice, waiting)

    if figures := _failing(queue.outcomes) if queue.outcomes else "":
        advice = f"Read `rq-delayed errors --queue {argument}`, mend the cause, and requeue them"
        figures += f" in the last {RECENT_MINUTES} minutes"
        yield make("JobsFailing", f"Jobs on the queue {name} are failing", advice, figures)
    if queue.abandoned:
        problem = f"Jobs on the queue {name} are listed as running, but their stock RQ worker is gone"
        advice = "Start a worker on that queue, whose cleanup retries or fails them"
        yield make("JobsAbandoned", problem, advice, counted(queue.abandoned, "job"))


def stranded(queue: str, count: int) -> Concern:
    problem = f"Jobs on the queue {quoted(queue)} wait for ever for a job that was canceled or is gone"
    advice = f"Cancel them with `rq-delayed cancel --stranded --queue {as_argument(queue)}`"
    return concern("JobsStranded", "queue", queue, problem, advice, counted(count, "job") if count else "")


def handed_back(queue: str, count: int) -> Concern:
    problem = f"Jobs on the queue {quoted(queue)} start over at each deploy, as they outlast the grace period"
    advice = "Have them call rq_delayed.checkpoint, or raise terminationGracePeriodSeconds"
    return concern("JobsHandedBack", "queue", queue, problem, advice, counted(count, "job"))


def rules_ignored(queue: str, workers: int) -> Concern:
    problem = f"Stock RQ workers serve the queue {quoted(queue)}, and ignore its pause and its limits"
    advice = "Replace them with `rq-delayed worker`"
    return concern("RulesIgnored", "queue", queue, problem, advice, counted(workers, "worker"))


def _failing(outcomes: Outcomes) -> str:
    ended, attempts = outcomes.failed + outcomes.finished, outcomes.failed_attempts + outcomes.finished
    if outcomes.failed > MOST_FAILING_JOBS * ended:
        return f"{outcomes.failed:,} of {counted(ended, 'job')} failed"
    if (
        outcomes.failed_attempts >= FEWEST_FAILING_ATTEMPTS
        and outcomes.failed_attempts > MOST_FAILING_ATTEMPTS * attempts
    ):
        return f"{outcomes.failed_attempts:,} of {attempts:,} attempts failed"
    return ""


def _seconds_since(timestamp: str, now: float) -> float:
    try:
        return max(0.0, now - datetime.fromisoformat(timestamp).timestamp())
    except ValueError:  # there is none, or the job is damaged
        return 0.0
