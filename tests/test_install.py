"""The package as users get it: in a new environment, away from the checkout."""

import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from support.processes import Process

CHECKOUT = Path(__file__).parents[1]

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]

JOBS = """
from importlib.util import find_spec

def where(*modules):
    return [(spec := find_spec(module)) and spec.origin for module in modules]
"""


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", folder, CHECKOUT], check=True)
    [built] = folder.glob("*.whl")
    return built


def git_url(folder):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_worker_with_its_timer_runs_a_delayed_job(rig, tmp_path, source):
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    install = [venv / "bin/pip", "install", "--constraint", CHECKOUT / "constraints.txt", source(tmp_path)]
    subprocess.run(install, check=True, cwd=tmp_path)
    (tmp_path / "app.py").write_text(JOBS)

    command = [venv / "bin/rq-delayed", "worker", "--with-timer"]
    worker = Process(command, tmp_path / "worker.log", rig.env | {"PYTHONPATH": ""})
    rig.processes.append(worker)
    job = rig.queue.enqueue_in(timedelta(seconds=1), "app.where", "rq_delayed", "kopf")
    rig.wait_status("finished", job)

    package, operators_dependency = job.return_value()
    assert Path(package).is_relative_to(venv)
    assert operators_dependency is None
    worker.stop()
