"""The generated pages of the manual are those that the code gives, and nothing in them is undescribed."""

import os
import subprocess
import sys

import click
import pytest

import reference
from reference import chart, command_line, metrics, python, resource
from reference.markdown import UndescribedError
from rq_delayed.api.schedule_options import PreparedSchedule
from rq_delayed_protocol.metrics import Declaration
from support.manual import ROOT


def test_the_generated_pages_are_up_to_date(tmp_path):
    """In a process of its own, since the generator sets Django up."""
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "COLUMNS": "20", "LC_ALL": "C"}
    subprocess.run([sys.executable, "-m", "reference", tmp_path], env=env, check=True)
    for page in reference.PAGES:
        committed = ROOT / "docs" / "reference" / page
        assert committed.read_bytes() == (tmp_path / page).read_bytes(), f"{page}: run `make reference`"


@pytest.mark.parametrize(
    ("name", "generate"),
    [
        ("spec.size", lambda: resource.sections("spec", {"properties": {"size": {"type": "integer"}}}, {})),
        ("size", lambda: chart.rows("size: 1", {"properties": {"size": {}}})),
        ("size", lambda: chart.rows("{}", {"properties": {"size": {}}})),
        ("the command go", lambda: command_line.section("go", click.Command("go"), {})),
        (
            "--size of go",
            lambda: command_line.section(
                "go", click.Command("go", help="Go.", params=[click.Option(["--size"])]), {}
            ),
        ),
        (r"PreparedSchedule\.\w+", lambda: python.entry("PreparedSchedule", PreparedSchedule, {})),
        ("size", lambda: metrics.listing("", {"size": Declaration("gauge", [], "")})),
    ],
)
def test_what_has_no_description_is_refused_by_name(name, generate):
    with pytest.raises(UndescribedError, match=f"^{name} has no description"):
        list(generate())
