"""A release as users get it: built by hack/dist, and installed away from the checkout."""

import os
import re
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from datetime import timedelta
from pathlib import Path

import pytest
import yaml

from support.checkout import run_in
from support.cluster import package_chart, run
from support.processes import Process
from support.releases import CHECKOUT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]

VERSION = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]
IMAGE = "registry.example.com:5000/team/rq-delayed"

JOBS = """
from importlib.util import find_spec

def where(*modules):
    return [(spec := find_spec(module)) and spec.origin for module in modules]
"""


def build(checkout, **settings):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return run_in(checkout, "hack/dist", "dist", PATH=path, **settings)


def operators_image(chart):
    rendered = filter(None, yaml.safe_load_all(run("helm", "template", "rq", str(chart))))
    [deployment] = [each for each in rendered if each["kind"] == "Deployment"]
    return deployment["spec"]["template"]["spec"]["containers"][0]["image"]


def assert_installs_and_runs_a_delayed_job(source, rig, tmp_path):
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    install = [*pip, "install", "--no-compile", "--constraint", CHECKOUT / "constraints.txt", source]
    subprocess.run(install, check=True, cwd=tmp_path, env=os.environ | {"PYTHONPATH": ""})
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


def test_the_wheel_and_the_chart_have_one_version_and_install(checkout, rig, tmp_path):
    done = build(checkout, RELEASE_TAG=f"v{VERSION}", IMAGE_REPOSITORY=IMAGE)
    assert done.returncode == 0, done.stdout
    chart = checkout / f"dist/rq-delayed-{VERSION}.tgz"
    sdist = checkout / f"dist/rq_delayed-{VERSION}.tar.gz"
    wheel = checkout / f"dist/rq_delayed-{VERSION}-py3-none-any.whl"
    assert set((checkout / "dist").iterdir()) == {chart, sdist, wheel}

    # Only its owner can read the checkout.
    with tarfile.open(chart) as of_chart, tarfile.open(sdist) as of_sdist, zipfile.ZipFile(wheel) as of_wheel:
        modes = [member.mode for member in (*of_chart, *of_sdist)]
        modes += [member.external_attr >> 16 for member in of_wheel.infolist()]
    assert {mode & 0o444 for mode in modes} == {0o444}

    run("helm", "lint", "--strict", str(chart))
    assert operators_image(chart) == f"{IMAGE}:{VERSION}"
    values = yaml.safe_load((checkout / "charts/rq-delayed/values.yaml").read_text())
    values["image"]["repository"] = IMAGE
    assert yaml.safe_load(run("helm", "show", "values", str(chart))) == values
    assert_installs_and_runs_a_delayed_job(wheel, rig, tmp_path)


def test_the_package_installs_from_a_git_url(rig, tmp_path):
    assert_installs_and_runs_a_delayed_job(f"git+{CHECKOUT.as_uri()}", rig, tmp_path)


def test_a_chart_that_is_not_for_publishing_names_the_local_image(tmp_path):
    assert operators_image(package_chart(tmp_path)) == f"rq-delayed:{VERSION}"


@pytest.mark.parametrize("field", ["version", "appVersion"])
def test_a_chart_of_another_version_is_refused(checkout, field):
    about = checkout / "charts/rq-delayed/Chart.yaml"
    about.write_text(re.sub(rf"(?m)^{field}: .*", f"{field}: 99.0.0", about.read_text()))
    assert_refused(checkout, f"pyproject.toml has version {VERSION}, but Chart.yaml has {field} 99.0.0")


def test_a_wrong_tag_or_image_name_is_refused(checkout):
    assert_refused(checkout, "the tag is v99.0.0", RELEASE_TAG="v99.0.0")
    assert_refused(checkout, "with no tag", IMAGE_REPOSITORY=f"{IMAGE}:1")


def assert_refused(checkout, cause, **settings):
    done = build(checkout, **settings)
    assert (done.returncode, (checkout / "dist").exists()) == (1, False)
    assert cause in done.stdout
