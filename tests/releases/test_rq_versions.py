"""The versions of rq that we admit are those that `make test` runs the differential tests on."""

import os
import re
import subprocess
import tomllib

import rq

from rq_delayed.cli import SUPPORTED_RQ
from support.releases import CHECKOUT

LISTED = re.search(r"^RQ_VERSIONS := (.+)", (CHECKOUT / "Makefile").read_text(), re.MULTILINE)[1].split()
MINORS = [tuple(map(int, version.split(".")[:2])) for version in LISTED]


def pinned_in(name):
    return re.search(r"^rq==(.+)", (CHECKOUT / name).read_text(), re.MULTILINE)[1]


def test_the_package_asks_for_the_listed_range():
    (major, minor), (last_major, last_minor) = min(MINORS), max(MINORS)
    dependencies = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert f"rq>={major}.{minor},<{last_major}.{last_minor + 1}" in dependencies
    # A range can't leave one out, so neither may the list.
    assert [each for each in MINORS[1:] if each[1] and (each[0], each[1] - 1) not in MINORS] == []


def test_the_command_line_admits_the_listed_versions_and_not_their_neighbours(rig):
    assert list(SUPPORTED_RQ) == [f"{major}.{minor}" for major, minor in MINORS]
    record = rig.folder / "rq-0.dist-info"  # the working directory comes first on the path
    record.mkdir()
    neighbours = {(major, max(0, minor + step)) for major, minor in MINORS for step in (-1, 0, 1)}
    admitted = []
    for major, minor in sorted(neighbours):
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: rq\nVersion: {major}.{minor}.7\n")
        command = rig.command("info")
        if command.exit_code() == 0:
            admitted.append((major, minor))
        else:
            assert re.findall(r"\d[\d.]+", command.log) == [f"{major}.{minor}.7", *SUPPORTED_RQ]
    assert admitted == MINORS


def test_make_runs_the_differential_tests_on_each_listed_version():
    plan = subprocess.check_output(["make", "--dry-run", "test-rq"], cwd=CHECKOUT, text=True)
    others = re.findall(r"EXPECTED_RQ=(\S+) .*test_differential", plan)
    assert sorted([*others, pinned_in("constraints.txt")]) == sorted(LISTED)


def test_workers_run_on_the_rq_that_was_asked_for(rig, queue):
    """`make test-rq` swaps rq through the import path, which must reach the workers too."""
    job = queue.enqueue("pkgutil.resolve_name", "rq:VERSION")
    rig.burst()
    assert job.return_value() == rq.VERSION == os.environ.get("EXPECTED_RQ", rq.VERSION)
