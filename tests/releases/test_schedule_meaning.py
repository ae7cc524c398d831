"""A schedule that a release took keeps its due times and its digest, and so its cursor."""

import json
from itertools import product

import pytest

from support.releases import RELEASES, TODAY, Version

READ = """
import json, sys
from itertools import islice
from pathlib import Path
from rq_delayed.errors import SetupError
from rq_delayed.timer.schedules.sources import from_file

read = {}
for file in Path("files").iterdir():
    try:
        [each] = from_file(file).schedules
    except SetupError:
        continue
    read[file.name] = each.digest, each.args, list(islice(each.recurrence.all_after(1_800_000_000_000), 30))
Path(sys.argv[1]).write_text(json.dumps(read))
"""
DAYS = ["*", "*/2", "1-31/2", "L", "LW", "5-5", "1,15"]
WEEKDAYS = ["*", "*/2", "MON", "1/2", "7/2", "SUN-SUN", "0-SUN", "7-SUN", "mon-sun/2", "0-7", "5L", "MON#2"]
ARGUMENTS = [
    "1e-05",
    "1.0e+5",
    "08",
    "y",
    "2027-01-05",
    "{a:1}",
    "{y: 1.0}",
    '"é\\U0001F600"',
    "[null, True]",
]
ENTRY = {"name": "s", "func": "a.b", "every": 90, "args": [1.5, -0.0, 10**20, "é\n", {"b": None, "a": []}]}


@pytest.mark.parametrize("release", RELEASES)
def test_what_a_release_read_means_the_same(rig, release):
    files = {
        f"cron-{n}.yaml": f"- {{name: s, func: a.b, timeZone: Europe/Berlin, cron: '30 2 {day} * {weekday}'}}"
        for n, (day, weekday) in enumerate(product(DAYS, WEEKDAYS))
    }
    files |= {
        f"args-{n}.yaml": f"- {{name: s, func: a.b, every: 1, args: [{a}]}}" for n, a in enumerate(ARGUMENTS)
    }
    files |= {"clean.json": json.dumps([ENTRY]), "comma.json": json.dumps([ENTRY])[:-1] + ",]"}
    (rig.folder / "files").mkdir()
    for name, content in files.items():
        (rig.folder / "files" / name).write_text(content, "utf-8")

    def read_by(version):
        assert version.python(rig, "-c", READ, f"{version}.json").exit_code() == 0
        return json.loads((rig.folder / f"{version}.json").read_text())

    then = read_by(Version(release))
    assert set(then) == set(files)
    assert read_by(TODAY) == then
