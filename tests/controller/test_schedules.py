import json

import pytest

from rq_delayed.timer.schedules import schedule as timer_side
from rq_delayed.timer.schedules.sources import SPEC_KEYS, from_operator
from rq_delayed_operator.manifests import deployments, schedules
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.spec.resource import Spec
from support.controller import resource
from support.timers import RUN_OPTIONS

TICK = {"name": "tick", "every": 90, "func": "shop.tick", "args": ["$(HOME)"]}


@pytest.mark.parametrize("entry", [TICK, TICK | RUN_OPTIONS, TICK | {"retry": {"max": 1}}])
def test_a_schedule_means_the_same_in_a_resource_and_in_a_file(entry):
    assert {field.alias for field in Spec.model_fields.values()} == set(SPEC_KEYS)
    [passed] = json.loads(schedules.select(resource(schedules=[entry]).spec).document)
    assert timer_side.parse_schedule(passed).definition == timer_side.parse_schedule(entry).definition
    assert passed.items() >= entry.items()


def test_the_timers_json_and_the_digest_are_those_that_releases_have_stored():
    """This fails for a new option that has a default other than None."""
    document = schedules.select(resource(schedules=[TICK]).spec).document
    assert document == (
        '[{"name":"tick","every":90,"func":"shop.tick","args":["$(HOME)"],"kwargs":{},"queue":"default",'
        '"concurrencyPolicy":"Allow","startingDeadlineSeconds":3600,"suspend":false}]'
    )
    assert from_operator(document).schedules[0].digest == "366f1059dd32e770"


@pytest.mark.parametrize(
    ("cron", "is_taken"),
    [
        *((text, True) for text in ("0 22-5 ? NOV-FEB fri-mon", "0 9 */2 * MON", " @Daily", "0\t9 * * L5")),
        (f"{'0,' * 300}0 * * * *", True),
        (f"{'0,' * 600}0 * * * *", True),
        *((text, False) for text in ("CRON_TZ=UTC 0 9 * * *", "@every 5m", "* * * * * *", "")),
    ],
)
def test_stored_cron_text_reaches_the_timer_which_judges_it(cron, is_taken):
    entry = {"name": "tick", "func": "shop.tick", "cron": cron, "timeZone": "utc"}
    read = from_operator(schedules.select(resource(schedules=[entry]).spec).document)
    expected = [timer_side.parse_schedule(entry).definition] if is_taken else []
    assert [each.definition for each in read.schedules] == expected
    assert list(read.problems) == ([] if is_taken else ["tick"])


def test_a_schedule_that_is_too_large_or_has_no_pool_is_left_out_alone():
    large, unserved = (
        TICK | {"name": "large", "args": ["é" * 50_000]},
        TICK | {"name": "lost", "queue": "typo"},
    )
    selection = schedules.select(resource(schedules=[large, unserved, TICK]).spec)
    assert [entry["name"] for entry in json.loads(selection.document)] == ["tick"]
    assert selection.problems == {
        "large": "it would take the schedules past 100,000 bytes as JSON",
        "lost": "no pool serves its queue, 'typo'",
    }


def test_only_an_edit_of_the_schedules_gives_the_timers_a_new_generation():
    def timer(generation, live, **spec):
        edited = resource(**spec)
        metadata = edited.metadata.model_copy(update={"generation": generation})
        edited = edited.model_copy(update={"metadata": metadata})
        return deployments.timer(edited, Platform(), live, edited.spec.image)[1]

    first = timer(1, None, schedules=[TICK])
    assert timer(2, first, schedules=[TICK], workers=[{"concurrency": 9}]) == first
    [container] = timer(3, first, schedules=[])["spec"]["template"]["spec"]["containers"]
    assert {"name": "RQ_DELAYED_SCHEDULES_GENERATION", "value": "3"} in container["env"]
