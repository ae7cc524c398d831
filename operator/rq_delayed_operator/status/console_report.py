"""Whether the console serves. It has a condition of its own, because jobs run without it."""

from collections.abc import Sequence
from itertools import chain

from rq_delayed_operator import names
from rq_delayed_operator.manifests.console import APP_CODE_VARIABLES
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.snapshot import health
from rq_delayed_operator.snapshot.objects import Observed
from rq_delayed_operator.spec.resource import Spec
from rq_delayed_operator.status import placement, readiness

NO_IMAGE = Problem(
    "NoImage", "The operator does not know its own image: upgrade its chart, or give it --image"
)


def obstacle(spec: Spec, observed: Observed, setbacks: Sequence[Problem], now: float) -> Problem | None:
    """`setbacks` are the console's mistakes, and its steps that are yet to succeed."""
    failures = (each for each in setbacks if each.reason != "Progressing")
    if fault := next(chain(failures, health.console_faults(observed), setbacks), None):
        return fault
    deployment = observed.objects[names.DEPLOYMENT].get(names.console_name(observed.name))
    if readiness.is_rolled_out(deployment, enough=1):
        return None
    hint = placement.only_for_workers(spec, spec.console.pod_template if spec.console else {}, "spec.console")
    return readiness.wait_for(
        "the console", observed.live_pods("console"), observed, now, if_unschedulable=hint
    )


def how_it_serves(spec: Spec, observed: Observed) -> Problem:
    name = names.console_name(observed.name)
    message = f"The Service {name} answers on port {names.CONSOLE_PORT}, and the Secret {name} has the token"
    lacking = [each.name for each in spec.env if each.name in APP_CODE_VARIABLES]
    if lacking := lacking + (["spec.command"] if spec.command else []):
        message += f". The console does not run the app's image, so it goes without {', '.join(lacking)}"
    return Problem("Serving", message)
