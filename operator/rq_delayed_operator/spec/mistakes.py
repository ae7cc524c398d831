"""Mistakes that the CRD lets through. The API server would refuse the child, and name no field."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from kubernetes.utils.quantity import parse_quantity
from pydantic import ValidationError

from rq_delayed_operator import names
from rq_delayed_operator.names import Object
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.spec.quantity import QUANTITY
from rq_delayed_operator.spec.resource import DelayedQueue, Spec

_AMOUNTS = re.compile(
    r"\.(resources\.(requests|limits)\.|spec\.overhead\.|emptyDir\.sizeLimit$|resourceFieldRef\.divisor$)"
)
_LEAST_BYTES = {"memory": 2**20, "ephemeral-storage": 1024, "storage": 1024, "sizeLimit": 1024}
_MOST_CORES = 100_000


class Mistake(NamedTuple):
    selector: dict[str, str]
    """The labels of the workloads that it concerns."""
    problem: Problem

    @property
    def is_the_consoles(self) -> bool:
        return self.selector.get(names.COMPONENT_LABEL) == "console"


def read(stored: Object) -> tuple[DelayedQueue | None, list[Mistake]]:
    """There is no resource if a field fails a check that is stricter here than in the API server."""
    try:
        resource = DelayedQueue.model_validate(stored)
    except ValidationError as error:
        messages = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        return None, [Mistake({}, Problem("InvalidSpec", message)) for message in messages]
    return resource, find(resource.spec)


def find(spec: Spec) -> list[Mistake]:
    """Those that keep pods from running."""
    return [mistake for mistake in _all(spec) if mistake.problem.stalls]


def doubts(spec: Spec) -> list[Problem]:
    return [mistake.problem for mistake in _all(spec) if not mistake.problem.stalls]


def _all(spec: Spec) -> Iterator[Mistake]:
    def of(component: str) -> dict[str, str]:
        return {names.COMPONENT_LABEL: component}

    owners = [
        (of("redis"), "spec.redis.managed", spec.redis.managed),
        (of("timer"), "spec.timer", spec.timer),
        (of("console"), "spec.console", spec.console_to_run),
        (of("worker"), "spec", spec),
        *(
            (of("worker") | {names.POOL_LABEL: pool.name}, f"spec.workers[{pool.name}]", pool)
            for pool in spec.workers
        ),
    ]
    for selector, path, owner in owners:
        fields = (
            owner.model_dump(include={"resources", "pod_template", "env"}, by_alias=True) if owner else {}
        )
        yield from (Mistake(selector, problem) for problem in _problems(fields, path))
        if owner and owner is not spec:
            shared = {"spec": spec.pod_template} if names.POOL_LABEL in selector else {}
            strays = _stray_containers(selector[names.COMPONENT_LABEL], shared | {path: owner.pod_template})
            yield from (Mistake(selector, problem) for problem in strays)


def _stray_containers(ours: str, templates: dict[str, Object]) -> Iterator[Problem]:
    """One with a misspelt name is merged over nothing, and is left with no image."""
    listed = [
        (path, each)
        for path, template in templates.items()
        if isinstance(containers := (template.get("spec") or {}).get("containers"), list)
        for each in containers
        if isinstance(each, dict)
    ]
    whole = [ours, *(each.get("name") for _, each in listed if each.get("image"))]
    for path, each in listed:
        if isinstance(name := each.get("name"), str) and name not in whole:
            said = f"{path}.podTemplate.spec.containers has {name[:70]!r}, with no image"
            cure = f"name it {ours} to change ours, or give a sidecar its image"
            yield Problem("InvalidSpec", f"{said}: {cure}")


def _problems(value: Any, field: str) -> Iterator[Problem]:
    """In a part of a pod. It has no fractions but in its amounts."""
    parent, _, key = field.rpartition(".")
    if _AMOUNTS.search(field):
        yield from filter(None, [_check_amount(field, value)])
    elif isinstance(value, float) and not value.is_integer():
        yield Problem(
            "InvalidSpec", f"{field} is {value}, which must be a whole number, or else text in quotes"
        )
    elif key == "port" and parent.endswith(("httpGet", "tcpSocket")) and not _is_port(value):
        yield Problem("InvalidSpec", f"{field} must be a port's number or its name")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _problems(item, f"{field}[{index}]")
    elif isinstance(value, dict):
        for name, item in value.items():
            if name != "metadata":  # Its keys are free text, and may look like the path of an amount.
                yield from _problems(item, f"{field}.{name}")


def _is_port(value: Any) -> bool:
    return value is None or isinstance(value, str) or (type(value) is int and abs(value) < 2**31)


def _check_amount(field: str, value: Any) -> Problem | None:
    if value is None:
        return None
    text, resource = str(value).strip(), field.rpartition(".")[2]
    said = f"{field} is {text[:40]!r}"
    if not re.fullmatch(QUANTITY, text):
        return Problem(
            "InvalidSpec", f"{said}, which is no amount: write it like 512Mi, 2Gi or, for CPU, 500m"
        )
    amount = parse_quantity(text)  # type: ignore[no-untyped-call]
    # Pods start with any other amount that is too small, and with a limit that is too large.
    if 0 < amount < _LEAST_BYTES.get(resource, 0):
        message = f"{said}, which is {amount.normalize():f} bytes: write Mi for megabytes, as in 512Mi"
        return Problem("InvalidSpec" if field.endswith(".limits.memory") else "TinyAmount", message)
    if resource == "cpu" and ".requests." in field and amount > _MOST_CORES:
        return Problem("InvalidSpec", f"{said}, which is {amount:,.0f} cores: write it like 500m or 2")
    return None
