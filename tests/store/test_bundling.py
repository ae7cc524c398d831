"""How Lua files become scripts."""

import pytest
from redis import ResponseError

from rq_delayed.store.bundling import STORE, bundle
from rq_delayed.store.scripts import run_script

FILES = {f"{path.parent.name}.{path.stem}": path.read_text() for path in STORE.rglob("*.lua")}
SCRIPTS = sorted(name for name, source in FILES.items() if source.startswith("#!lua"))


def test_each_file_is_in_some_script_and_in_none_twice(rig):
    used = set()
    for name in SCRIPTS:
        files = [file for _, file in bundle(name).starts]
        assert len(files) == len(set(files))
        assert rig.redis.script_load(f"{bundle(name).flags}\n{bundle(name).body}")
        used.update(files)
    assert used == {f"{name.replace('.', '/')}.lua" for name in FILES}


@pytest.mark.parametrize(
    ("script", "args", "file", "code"),
    [
        ("jobs.count", {}, "jobs/count.lua", "ipairs(args.queues)"),
        ("jobs.locate", {}, "jobs/job.lua", "rq .. 'job:' .. id"),
        ("jobs.count", {"test_clock": ["x", 0]}, "prelude/request.lua", "local now ="),
    ],
)
def test_an_error_names_the_line_of_its_source_file(rig, script, args, file, code):
    lines = (STORE / file).read_text().splitlines()
    number = next(number for number, line in enumerate(lines, 1) if code in line)
    with pytest.raises(ResponseError, match=f"^{file}:{number}: "):
        run_script(rig.redis, script, args)
