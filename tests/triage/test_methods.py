"""A job that is a method is listed with its class."""

import json
import pickle
import random
import zlib

import pytest

from console.visiting import start_console
from rq_delayed.model.calls import stored_function
from triage import methods
from triage.methods import Color, Pair, Rebuilt, Report, Watched, lower

MODULE = methods.__name__


def listed(rig, *args):
    process = rig.command(*args)
    assert process.exit_code() == 0
    return process.log


@pytest.mark.slow
def test_it_has_its_class_wherever_it_is_shown_and_only_the_worker_unpickles(rig, queue, journal):
    stock = rig.stock_queue()
    added = {
        "Report.handle": stock.enqueue(Report().handle, 1),
        "Report.build": stock.enqueue(Report.build, 1),
        "Report.Page.handle": stock.enqueue(Report.Page().handle, 1, description="the first page"),
        "Watched.handle": stock.enqueue(Watched().handle, 1),
        "Rebuilt.handle": queue.enqueue(Rebuilt().handle, 1),  # whose pickle doesn't tell
    }
    schedule = queue.set_schedule("yearly", Report.build, 1, cron="0 0 1 1 *")
    assert schedule.func == f"{MODULE}.Report.build"

    def check_the_list():
        rows = {row["id"]: row for row in json.loads(listed(rig, "jobs", "--json"))["jobs"]}
        for name, job in added.items():
            assert rows[job.id]["function"] == f"{MODULE}.{name}"
            assert rows[job.id]["description"] in (f"{MODULE}.{name}(1)", "the first page")

    check_the_list()
    assert f"{MODULE}.Watched.handle(1)" in listed(rig, "show", added["Watched.handle"].id)
    console = start_console(rig)
    console.sign_in()
    page = console.request("GET", "/jobs?state=waiting").text
    assert all(f"{MODULE}.{name}(1)" in page for name in added if "Page" not in name)
    assert journal.names("unpickled") == []

    log = rig.burst().log
    check_the_list()
    errors = listed(rig, "errors")
    for name in added:
        assert f"1  KeyError in {MODULE}.{name}\n" in errors
        assert f"while executing ({MODULE}.{name})" in log
        assert f"started: {MODULE}.{name}(1)" in log or "Page" in name
    assert journal.names("unpickled")


def packed(name, instance, protocol=pickle.HIGHEST_PROTOCOL):
    return zlib.compress(pickle.dumps((name, instance, (Report(),), {}), protocol))


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_the_class_is_read_from_the_start_of_a_pickle(protocol):
    for instance in (Report(), Report, Pair(1), Color.RED, lower()):
        cls = instance if isinstance(instance, type) else type(instance)
        found = stored_function("handle()", packed("handle", instance, protocol))
        assert found == f"{MODULE}.{cls.__name__}.handle"
    assert stored_function("handle()", packed("handle", Rebuilt(), protocol)) == "handle"
    assert stored_function("an order", packed("shop.charge", None, protocol)) is None


def test_a_django_model_is_named_by_its_app():
    call = (
        b"\x80\x02(X\x04\0\0\0savecdjango.db.models.base\nmodel_unpickle\nX\x04\0\0\0shopX\x05\0\0\0Order\x86"
    )
    assert stored_function("save()", zlib.compress(call)) == "shop.Order.save"


def test_no_damage_to_a_payload_raises_or_gives_a_name_that_is_no_path():
    whole, chance = zlib.decompress(packed("handle", Report())), random.Random(0)
    assert stored_function("handle()", b"not compressed") == "handle"
    for _ in range(3000):
        damaged = bytearray(whole[: chance.randrange(1, len(whole))])
        damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        assert stored_function("handle()", zlib.compress(damaged)).isprintable()
