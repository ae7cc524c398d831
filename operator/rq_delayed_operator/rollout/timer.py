"""Which image the timer runs in a rollout."""

from rq_delayed_operator.load import FailedReading, Reading
from rq_delayed_operator.observed import Observed
from rq_delayed_operator.rollout.versions import Stage, versions_of
from rq_delayed_operator.spec.resource import Spec


def keeps_its_image(spec: Spec, observed: Observed, reading: Reading | FailedReading | None) -> bool:
    """While a new image is in doubt, unless the timer can't give the figures that would settle it."""
    if isinstance(reading, Reading) and reading.load.versions is None:
        return False
    if isinstance(reading, FailedReading) and reading.reason != "RedisUnavailable":
        return False
    pools = (versions_of(observed, pool.name) for pool in spec.workers if pool.strategy.type == "Handover")
    return any(
        versions[0].image != spec.image  # Its Deployment is yet to be made.
        or (len(versions) > 1 and versions[0].stage in (Stage.TRIAL, Stage.STOPPED))
        for versions in pools
        if versions
    )
