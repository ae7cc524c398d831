"""All that a release offers its users is still offered."""

import shutil
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from releases import surface
from support.releases import RELEASES, TODAY, Version
from support.rig import Rig

pytestmark = pytest.mark.slow

READERS = [surface.package, surface.answers, surface.operator, surface.chart]
# Names that went on purpose. No manual showed them, and CHANGELOG.md has a step for each.
WITHDRAWN = ("rq-delayed operator --wait-for-pods ",)


def read(reader, version, folder):
    folder.mkdir(exist_ok=True)
    with closing(Rig(folder)) as rig:
        return set(reader(rig, version))


def lost(reader, release, later, tmp_path):
    promised = read(reader, release, tmp_path / "release")
    assert promised
    # The fields of an empty list's items, or the labels of an empty metric, would go unchecked.
    assert [fact for fact in promised if fact.endswith(" is empty")] == []
    return sorted(promised - read(reader, later, tmp_path / "later"))


@pytest.mark.parametrize("reader", READERS)
def test_nothing_that_a_release_offers_is_gone(tmp_path, release, reader):
    assert [fact for fact in lost(reader, release, TODAY, tmp_path) if not fact.startswith(WITHDRAWN)] == []


@dataclass(frozen=True)
class Edited(Version):
    """A release whose processes import an edited copy of its files."""

    source: Path = None

    def python(self, rig, *args, **options):
        # The working directory comes first on the import path.
        if not (package := rig.folder / "rq_delayed").exists():
            package.symlink_to(self.source / "worker/rq_delayed")
        return super().python(rig, *args, **options)


# For each reader, edits to the files of RELEASES[0]: the file, its text, the new text, and a fact that goes.
BREAKS = {
    surface.package: [
        (
            "errors.py",
            "class Interrupted(Base",
            "class Interrupted(",
            "rq_delayed.Interrupted is no Exception",
        ),
        ("__init__.py", ', "TooLateError"]', "]", "rq_delayed exports TooLateError"),
        ("client.py", "def reschedule(", "def move(", "rq_delayed.client.DelayedQueue.reschedule"),
        ("client.py", "entries", "jobs", "rq_delayed.DelayedQueue.enqueue_many_at takes entries by keyword"),
        ("cli/__init__.py", '"requeue":', '"retry":', "rq-delayed requeue"),
        ("cli/worker.py", '"--burst", "-b"', '"--burst"', "rq-delayed worker -b"),
        ("cli/worker.py", ', "random"]', "]", "rq-delayed worker --dequeue-strategy random"),
        ("cli/options.py", '"RQ_DELAYED_" +', '"DQ_" +', "rq-delayed timer --port is set by RQ_DELAYED_PORT"),
        ("cli/timer.py", "SCHEDULES_JSON", "JSON", "variable RQ_DELAYED_SCHEDULES_JSON"),
    ],
    surface.answers: [
        ("worker/supervisor.py", '"/readyz"', '"/ready"', "worker GET /readyz"),
        ("timer/metrics.py", '"worker_slots"', '"slots"', "gauge rq_delayed_worker_slots"),
        ("timer/metrics.py", '"state"]', '"status"]', "rq_delayed_jobs has state=running"),
        ("store/load.py", '"busySeconds"', '"busy"', "/load .workers[].busySeconds"),
        ("store/load.py", "bool(suspended)", "int(suspended or 0)", "/load .suspended: boolean"),
        ("cli/info.py", '"nextDue"', '"next"', "info --json .nextDue.id"),
        ("cli/jobs.py", '"pages": pages, ', "", "jobs --json .pages"),
    ],
    surface.operator: [
        ("control/server.py", '"/healthz"', '"/health"', "operator GET /healthz"),
        ("control/metrics.py", '"reconciles"', '"passes"', "operator counter rq_delayed_operator_reconciles"),
    ],
    surface.chart: [
        ("files/crd.yaml", " leadSeconds:", " lead:", "v1alpha1 .spec.workers[].autoscaling.leadSeconds"),
        (
            "files/crd.yaml",
            "- Recreate",
            "- Replace",
            "v1alpha1 .spec.workers[].strategy.type may be Recreate",
        ),
        ("values.schema.json", '"podMonitor"', '"monitor"', "values .monitoring.podMonitor"),
        ("values.yaml", "installCRD:", "crd:", "values.yaml .installCRD"),
    ],
}
FOLDERS = {surface.operator: "operator/rq_delayed_operator", surface.chart: "charts/rq-delayed"}


@pytest.mark.parametrize("reader", READERS)
def test_the_comparison_notices_each_kind_of_loss(tmp_path, reader):
    release = Version(RELEASES[0])
    source = shutil.copytree(release.source, tmp_path / "source")
    for name, old, new, _ in BREAKS[reader]:
        file = source / FOLDERS.get(reader, "worker/rq_delayed") / name
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    found = lost(reader, release, Edited(release.commit, source), tmp_path)

    assert [fact for *_, fact in BREAKS[reader] if fact not in found] == []
