"""Which fault, if any, explains that a run was not recorded."""

# How long a healthy worker on a busy machine may take to record a run, or to notice a fault.
SLACK_SECONDS = 2.5


def cause_of(run, spec, faults):
    """The fault that took this run's job from its worker before the run could be recorded.

    Short freezes, cut connections and Redis's restarts take no job. They only put the recording off.
    """
    felt = sorted((f for f in faults if f.target in (run.worker, "redis")), key=lambda fault: fault.start)
    for fault in felt:
        taken_at = fault.takes_jobs_at
        if taken_at is None or taken_at > fault.end:  # a drain that ended in time takes nothing
            continue
        hit = (
            fault.pid in (None, run.pid) or fault.group == run.session
        ) and run.time < fault.end + SLACK_SECONDS
        if hit and taken_at <= _recorded_by(run, spec, felt):
            return fault
    return None


def _recorded_by(run, spec, felt):
    latest = (run.ended or run.time + spec.seconds) + SLACK_SECONDS
    for fault in felt:
        delays = fault.takes_jobs_at is None or fault.kind in ("long_freeze", "partition")
        if delays and fault.start < latest and fault.end > run.time:
            latest = max(latest, fault.end + SLACK_SECONDS + (0 if run.ended else spec.seconds))
    return latest
