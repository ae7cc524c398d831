"""Whole deploys through the operator's plan, on the model of support/rollouts.py."""

import os
import random

import pytest

from rq_delayed_operator.rollout import trial
from rq_delayed_operator.rollout.trial import PROBES, Evidence
from rq_delayed_operator.snapshot.load import Outcomes
from support.rollouts import CAP, RETRY_SECONDS, START_SECONDS, World

DAY = 86_400


def failure(world):
    return world.cluster.condition("Stalled")["message"]


def doubt(world):
    assert world.cluster.condition()["reason"] == "ReleaseFailing"
    return world.cluster.condition()["message"]


def is_ready(world):
    return world.cluster.condition()["status"] == "True"


def test_a_first_version_has_no_trial_so_an_outage_does_not_stop_it():
    world = World(first="raises:0")
    world.add_jobs(100)
    world.run(60)
    assert (world.stage("raises:0"), world.waiting, is_ready(world)) == ("Passed", [], True)


def test_a_version_is_not_stopped_if_none_before_it_has_ever_run():
    world = World(first="crashes:0")
    world.deploy("good:1")
    world.outage = True
    world.add_jobs(100)
    world.run(60)
    assert (world.stage("good:1"), world.waiting) == ("Passed", [])


def test_a_long_job_outlasts_three_deploys_and_holds_up_none():
    world = World()
    world.add_jobs(1, DAY)
    world.run(20)
    for image in ("good:1", "good:2", "good:3"):
        world.deploy(image)
        world.run(START_SECONDS + 3)
        assert world.claimers() == [image]
        assert is_ready(world)
    assert (world.cut_short, len(world.releases["good:0"].pods)) == ([], 1)


def test_a_release_whose_jobs_all_raise_is_stopped_and_the_last_good_one_does_the_rest():
    world = World()
    world.add_jobs(300)
    world.deploy("raises:1")
    world.run(80)
    bad = world.releases["raises:1"]
    assert (bad.notes.stage, bad.outcomes["failed"], bad.pods, world.waiting) == (
        "Stopped",
        CAP + PROBES,
        [],
        [],
    )
    assert failure(world) == (
        f"Pool default: version {bad.name} (raises:1) was stopped: 23 of its 23 jobs failed, most often with "
        f"KeyError. The last good version, {world.releases['good:0'].name} (good:0), serves. "
        "Apply a fix or the earlier spec. "
        f"`rq-delayed requeue --version {bad.name}` puts its jobs back"
    )


@pytest.mark.parametrize("way_out", ["good:0", "good:2"])
def test_the_earlier_spec_or_a_fix_ends_the_stall(way_out):
    world = World()
    world.add_jobs(600)
    world.deploy("raises:1")
    world.run(25)
    assert world.stage("raises:1") == "Stopped"
    world.deploy(way_out)
    world.run(60)
    assert (list(world.releases), world.stage(way_out)) == ([way_out], "Passed")


def test_an_outage_that_fails_both_versions_blocks_no_release():
    world = World()
    world.outage = True
    world.add_jobs(300)
    world.deploy("good:1")
    world.run(60)
    assert (list(world.releases), world.stage("good:1")) == (["good:1"], "Passed")


@pytest.mark.parametrize("image", ["raises:1", "crashes:1", "hangs:1"])
def test_a_trial_stays_open_through_a_scale_to_zero(image):
    world = World(min_replicas=0)
    world.deploy(image)
    world.run(30)
    assert (world.stage(image), is_ready(world)) == ("Untried", True)
    assert not any(release.pods for release in world.releases.values())
    world.add_jobs(50)
    world.run(100)
    assert (world.waiting, world.releases["good:0"].outcomes["finished"] >= 50 - PROBES) == ([], True)


def test_a_version_that_had_no_work_passes_later_without_waking_the_old_one():
    world = World()
    world.deploy("good:1")
    world.run(30)
    for _ in range(10):
        world.add_jobs(1)
        world.run(3)
        assert world.claimers() == ["good:1"]
    assert list(world.releases) == ["good:1"]


def test_a_held_version_waits_for_the_last_good_one_to_run_a_job():
    world = World()
    world.deploy("raises:1")
    world.run(30)
    world.add_jobs(CAP)
    world.run(30)
    assert "The next jobs show" in doubt(world)
    for _ in range(40):
        world.add_jobs(1)
        world.run(3)
    assert world.stage("raises:1") == "Stopped"


def test_a_release_that_fails_its_few_jobs_is_reported_below_its_cap_and_gets_company():
    world = World()
    world.deploy("raises:1")
    world.run(30)
    world.add_jobs(6)
    world.run(30)
    message = doubt(world)
    assert "6 of its 6 jobs failed, most often with KeyError." in message
    assert f"requeue --version {world.releases['raises:1'].name}" in message
    assert world.claimers() == ["good:0", "raises:1"]


def test_one_ordinary_failure_does_not_wake_the_last_good_version():
    world = World()
    world.deploy("good:1")
    world.run(30)
    world.outage = True
    world.add_jobs(1)
    world.run(30)
    assert (world.stage("good:1"), world.claimers()) == ("Untried", ["good:1"])


def test_a_version_that_has_only_failed_is_not_the_one_to_fall_back_on():
    world = World()
    world.deploy("raises:1")
    world.run(30)
    world.add_jobs(6)
    world.run(30)
    world.deploy("crashes:2")
    world.run(30)
    assert world.claimers() == ["good:0"]


def test_a_version_that_has_never_run_is_not_the_one_to_fall_back_on():
    world = World(min_replicas=0)
    for image in ("crashes:1", "raises:2"):
        world.deploy(image)
        world.run(30)
    world.add_jobs(100)
    for _ in range(30):
        world.tick()
        assert "crashes:1" not in world.releases
    assert (world.stage("raises:2"), world.waiting) == ("Stopped", [])


def test_one_bad_release_does_not_excuse_the_next():
    world = World()
    for image in ("raises:1", "raises:2"):
        world.deploy(image)
        world.run(30)
    world.add_jobs(500)
    world.run(100)
    assert (world.stage("raises:2"), world.claimers(), world.waiting) == ("Stopped", ["good:0"], [])


def test_an_outage_that_is_over_before_the_last_good_version_is_back_stops_no_release():
    world = World()
    world.deploy("good:1")
    world.run(30)
    world.outage = True
    world.add_jobs(100)
    while world.releases["good:1"].outcomes["failed"] < CAP:
        world.tick()
    world.outage = False
    world.run(60)
    assert world.stage("good:1") == "Passed"


def test_an_outage_that_the_operator_has_missed_stops_no_release():
    world = World()
    world.add_jobs(1000)
    world.deploy("good:1")
    world.run(START_SECONDS - 1)
    world.outage = world.operator_is_down = True
    world.run(30)
    world.outage = False
    world.run(1)
    world.operator_is_down = False
    world.run(10)
    assert world.stage("good:1") == "Passed"


def test_a_busy_old_pod_that_is_unready_stays_while_the_load_cannot_be_read():
    world = World()
    world.add_jobs(1, DAY)
    world.run(20)
    world.deploy("good:1")
    world.run(30)
    [pod] = world.releases["good:0"].pods
    pod.is_stalling = world.timer_is_down = True
    world.run(10)
    assert not world.cut_short


def test_a_deploy_that_lowers_max_replicas_cuts_no_job_short():
    world = World(min_replicas=10)
    world.add_jobs(30, DAY)
    world.run(10)
    world.autoscaling |= {"minReplicas": 1, "maxReplicas": 2}
    world.deploy("good:1")
    world.run(30)
    assert (len(world.releases["good:0"].pods), world.cut_short) == (10, [])


def test_a_version_is_not_stopped_in_favour_of_one_whose_tag_it_has_taken():
    world = World()
    world.deploy("raises:1", as_tag="good:0")
    world.run(30)
    world.add_jobs(50)
    world.run(30)
    assert (world.stage("raises:1"), list(world.releases)) == ("Passed", ["raises:1"])


def test_a_version_whose_tag_was_reused_gets_no_new_pods():
    world = World()
    world.deploy("good:1", as_tag="good:0")
    world.run(30)
    world.deploy("good:0")
    world.run(5)
    assert not world.releases["good:0"].pods
    assert "as the tag good:0 has been reused, so to go back, set the image to sha256:good:0" in failure(
        world
    )


@pytest.mark.parametrize("limit", [{"maxWaitSeconds": 25}, {"maxOldPods": 2}])
def test_the_oldest_pod_goes_when_it_is_past_a_limit(limit):
    world = World(**limit)
    world.autoscaling["maxReplicas"] = 1
    for number in (1, 2, 3):
        world.add_jobs(1, DAY)
        world.run(1)
        world.deploy(f"good:{number}")
        world.run(9)
        assert number == 3 or not world.cut_short
    world.run(7)
    assert [len(world.releases[f"good:{number}"].pods) for number in range(3)] == [0, 1, 1]


@pytest.mark.parametrize(
    ("finished", "failed", "stage"),
    [(4, 0, None), (5, 4, "Passed"), (5, 19, None), (3, 20, "Passed"), (2, 20, "Stopped"), (0, 19, None)],
)
def test_ordinary_failures_are_not_a_broken_release(finished, failed, stage):
    evidence = Evidence(Outcomes(finished=finished, failed=failed, probes=PROBES), CAP)
    verdict = trial.on_its_own_record(evidence) or trial.beside(Evidence(Outcomes(), CAP), evidence)
    assert (verdict and verdict.stage) == stage


def test_what_the_last_good_version_did_before_the_failures_says_nothing():
    outcomes = Outcomes(failed=20, first_failed_at=100, last_failed_at=900)
    for earlier in (Outcomes(last_finished_at=800), Outcomes(failed_in_a_row=50, last_failed_at=800)):
        assert trial.beside(Evidence(earlier, CAP, has_passed=True), Evidence(outcomes, CAP)) is None


def test_an_outage_does_not_excuse_a_version_that_cannot_import_its_jobs():
    failing = Evidence(Outcomes(failed_in_a_row=50, last_failed_at=900), CAP, has_passed=True)
    outcomes = Outcomes(failed=20, unimportable=20, first_failed_at=899, last_failed_at=900)
    assert trial.beside(failing, Evidence(outcomes, CAP)).stage == "Stopped"


def test_jobs_that_a_version_has_put_back_wake_the_last_good_one_from_zero():
    world = World(min_replicas=0)
    world.deploy("good:1")
    world.run(30)
    world.releases["good:1"].outcomes["missing"] = 1
    world.run(START_SECONDS + 2)
    assert world.claimers() == ["good:0"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTORIES", 12))))
def test_whatever_happens_some_version_serves_and_no_busy_pod_goes_before_its_time(seed):
    chance = random.Random(seed)
    world = World(maxWaitSeconds=60, maxOldPods=4)
    # In the runs without a broken release, no second passes in which nothing claims.
    kinds, has_outages = chance.choice([["good"], ["good", "raises", "crashes", "hangs"]]), seed % 4 == 0
    allowed_gap = 0 if kinds == ["good"] and not has_outages else START_SECONDS + 2
    images, gap = ["good:0"], 0
    for _ in range(300):
        event = chance.choices(
            ["deploy", "revert", "jobs", "long job", "scale", "outage", "evict", None],
            [3, 1, 4, 2, 2, 1, 1, 60],
        )[0]
        if event == "deploy":
            images.append(f"{chance.choice(kinds)}:{len(images)}")
            world.deploy(images[-1])
        elif event == "revert":
            world.deploy(chance.choice(images))
        elif event == "jobs":
            world.add_jobs(chance.choice([1, 5, 100]), chance.choice([1, 3]))
        elif event == "long job":
            world.add_jobs(1, chance.choice([30, 200]))
        elif event == "scale":
            world.autoscaling |= {"maxReplicas": chance.randint(2, 5), "minReplicas": chance.randint(1, 2)}
        elif event == "outage":
            world.outage = has_outages and not world.outage
        elif event == "evict" and (pods := [(r, pod) for r in world.releases.values() for pod in r.pods]):
            world.evict(*chance.choice(pods))
            gap = -START_SECONDS - 2  # until its replacement has started
        luck = chance.random()
        world.tick(writes=chance.randrange(4) if luck < 0.05 else None, is_stale=luck > 0.85)

        gap = min(gap + 1, 0) if world.claimers() else gap + 1
        assert any(release.notes.stage != "Stopped" for release in world.releases.values())
        assert gap <= allowed_gap
        for image, release in world.releases.items():
            retries = (world.now - release.born) // RETRY_SECONDS
            assert has_outages or release.outcomes["failed"] <= CAP + PROBES + retries
            assert release.notes.stage != (
                "Stopped" if "good" in image else None if has_outages else "Passed"
            )
    for pod, at, newer in world.cut_short:
        assert pod.mark.token
        assert at - pod.mark.retired_at >= 60 or newer >= 4

    world.outage, world.waiting = False, []
    world.deploy("good:last")
    for _ in range(30):
        world.add_jobs(5)
        world.tick()
    world.run(70)
    assert (list(world.releases), world.stage("good:last")) == (["good:last"], "Passed")
    assert is_ready(world)
    while any(pod.jobs for pod in world.releases["good:last"].pods):
        world.tick()
    world.run(30)
    for _ in range(10):
        world.tick()
        assert world.last_writes == []


def test_jobs_that_a_pause_holds_are_no_work_for_a_trial():
    world = World()
    world.flow = {"heldBy": "paused", "pausedBy": ["hand"], "opensIn": None}
    world.add_jobs(100)
    world.deploy("good:1")
    world.run(40)
    assert (world.stage("good:1"), world.claimers()) == ("Untried", ["good:1"])
    world.flow = None
    world.run(40)
    assert world.stage("good:1") == "Passed"


def test_jobs_behind_a_slow_rate_are_work_for_a_trial():
    world = World()
    world.flow = {"heldBy": "rate", "rate": "1/m", "startsPerSecond": 1 / 60, "opensIn": 30}
    world.add_jobs(100)
    world.deploy("good:1")
    world.run(40)
    assert world.stage("good:1") == "Trial"


def test_a_release_that_cannot_import_its_jobs_is_not_said_to_have_failed_them():
    world = World()
    world.deploy("good:1")
    world.run(30)
    world.releases["good:1"].outcomes |= {
        "failed": CAP,
        "unimportable": CAP,
        "error": "No module named 'stripe'",
    }
    world.run(10)
    assert "stopped: it could not import 20 of its 20 jobs" in failure(world)
    assert "requeue" not in failure(world)


@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTORIES", 12))))
def test_whatever_was_deployed_first_no_version_is_stopped_unless_another_can_take_over(seed):
    chance = random.Random(seed)
    world = World(first=f"{chance.choice(['crashes', 'hangs', 'raises'])}:0", min_replicas=seed % 2)
    for number in range(1, 5):
        world.deploy(f"{chance.choice(['good', 'raises', 'raises', 'crashes'])}:{number}")
        world.outage = chance.random() < 0.5
        world.add_jobs(60)
        for _ in range(chance.choice([3, 40])):
            world.tick(is_stale=chance.random() < 0.2)
            stages = {image: release.notes.stage for image, release in world.releases.items()}
            others = [
                image
                for image, stage in stages.items()
                if stage != "Stopped" and image.startswith(("good", "raises"))
            ]
            assert others or stages.get(world.wanted) != "Stopped"
