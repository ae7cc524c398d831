"""How Lua files become scripts."""

import pytest
from redis import ResponseError

from rq_delayed.store.bundling import STORE, _lines, bundle_of, scripts_by_flags
from rq_delayed.store.scripts import run_script


def test_each_file_is_in_some_bundle_and_in_none_twice(rig):
    used = set()
    for first_script, *_ in scripts_by_flags().values():
        bundle = bundle_of(first_script)
        origins = [f"{name}:{number}" for _, name, number in _lines(bundle.flags) if name]
        assert len(origins) == len(set(origins))
        assert rig.redis.script_load(f"{bundle.flags}\n{bundle.body}")
        used.update(each.partition(":")[0].replace(".", "/") + ".lua" for each in origins)
    assert used == {str(path.relative_to(STORE)) for path in STORE.rglob("*.lua")}


@pytest.mark.parametrize(
    ("script", "args", "file", "code"),
    [
        ("jobs.count", {}, "jobs/count.lua", "ipairs(args.places)"),
        ("jobs.locate", {}, "jobs/job.lua", "PREFIX .. id"),
        ("jobs.count", {"test_clock": ["x", 0]}, "prelude/request.lua", "local now ="),
    ],
)
def test_an_error_names_the_line_of_its_source_file(rig, script, args, file, code):
    lines = (STORE / file).read_text().splitlines()
    number = next(number for number, line in enumerate(lines, 1) if code in line)
    with pytest.raises(ResponseError, match=f"^{file}:{number}: "):
        run_script(rig.redis, script, args)
