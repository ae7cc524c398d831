"""Past releases, each installed from the repository's history into an environment of its own.

`make releases` runs this module, which installs those that are missing or broken.
"""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from support.processes import TESTS, Process
from support.servers import free_port

# The commit of each release, oldest first. Today's code opens what any of them stored, and keeps the names
# of all. Only the last runs beside it.
RELEASES = ["7232aaa", "a452b34"]

CHECKOUT = TESTS.parent
INSTALLED = CHECKOUT / ".venv-releases"
# Process passes the tests' import path on, which leads to today's code. A release gets only the tests' jobs.
RELEASE_ENV = {"PYTHONPATH": str(TESTS)}


@cache
def python_of(commit):
    """A release's interpreter. Run it with RELEASE_ENV, or it imports today's code."""
    folder = INSTALLED / commit
    assert (folder / "installed").exists(), f"release {commit} is not installed: run `make releases`"
    python = folder / "bin/python"
    where = [python, "-c", "import rq_delayed; print(rq_delayed.__file__)"]
    imported = subprocess.check_output(where, env=os.environ | RELEASE_ENV, cwd=folder, text=True).strip()
    assert Path(imported).is_relative_to(folder), f"release {commit} imports {imported}"
    return python


@dataclass(frozen=True)
class Version:
    """Starts a release's processes on a rig, as the rig's own methods start today's."""

    commit: str | None

    def __str__(self):
        return self.commit or "today"

    @property
    def source(self):
        """Its files, for what a package leaves out, such as the chart."""
        return INSTALLED / self.commit / "source" if self.commit else CHECKOUT

    def python(self, rig, *args, env=None, port=None):
        if not self.commit:
            return rig.python(*args, env=env, port=port)
        log = rig.folder / f"process-{len(rig.processes)}.log"
        env = rig.env | (env or {}) | RELEASE_ENV
        rig.processes.append(Process([python_of(self.commit), *args], log, env, port=port))
        return rig.processes[-1]

    def command(self, rig, *args, env=None, http=False):
        port = free_port() if http else None
        flags = ["--port", port] if http else []
        return self.python(rig, "-m", "rq_delayed", *args, *flags, env=env, port=port)

    def worker(self, rig, *args, **options):
        return self.command(rig, "worker", *args, **options).wait_for_log("Worker ready")

    def timer(self, rig, *args, **options):
        return self.command(rig, "timer", *args, **options).wait_for_log("Timer started")


TODAY = Version(None)
LAST = Version(RELEASES[-1])


def install(commit):
    """With the release's own pins, and without the operator's extra, which is slow to install."""
    folder, source = INSTALLED / commit, Version(commit).source
    archive = subprocess.run(["git", "archive", commit], cwd=CHECKOUT, stdout=subprocess.PIPE)
    if archive.returncode:
        sys.exit(f"Can't read release {commit} from git. In a shallow clone, run `git fetch --unshallow`.")
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    source.mkdir()
    subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--quiet"]
    subprocess.run([*pip, "-c", "constraints.txt", "."], cwd=source, env=os.environ | RELEASE_ENV, check=True)
    (folder / "installed").touch()


if __name__ == "__main__":
    for release in RELEASES:
        if subprocess.run([CHECKOUT / "hack/venv", "works", INSTALLED / release]).returncode:
            install(release)
