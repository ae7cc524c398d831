"""`make demo` and `make test` on a machine that lacks something: they install it, or list it all at once."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from support.checkout import path_with_only, run_in
from support.releases import CHECKOUT

pytestmark = pytest.mark.slow


def lacking(done):
    assert done.returncode != 0
    assert done.stdout.count("error:") == 1, done.stdout
    return set(re.findall(r"^  (\S+) ", done.stdout, re.MULTILINE))


def test_make_demo_lists_all_that_it_lacks_in_one_message(checkout, tmp_path):
    done = run_in(checkout, "make", "demo", PATH=path_with_only(tmp_path / "bin"))
    assert lacking(done) == {"cluster", "kubectl", "helm"}
    assert "kind and a running Docker engine" in done.stdout
    assert "Install micromamba, and the next run gets these for you: kubectl helm" in done.stdout


def test_make_test_lists_all_that_it_lacks_before_it_builds_anything_and_so_does_the_manual(
    checkout, tmp_path
):
    done = run_in(checkout, "make", "test", PATH=path_with_only(tmp_path / "bin", "helm"))
    needs = lacking(done)
    assert needs >= {
        "cluster",
        "history",
        "kubectl",
        "prometheus",
        "python3",
        "redis-server@6.2",
        "selene",
        "shellcheck",
        "stylua",
    }
    assert "helm" not in needs
    assert "the redis-server of Redis 6.2" in done.stdout
    assert not list(checkout.glob(".venv*"))
    manual = (
        (CHECKOUT / "docs/contributing/development.md")
        .read_text()
        .split("## What you need")[1]
        .split("\n## ")[0]
    )
    assert [need for need in needs if f"`{need}`" not in manual] == []


def test_a_redis_that_is_too_old_for_the_tests_is_not_taken(checkout, tmp_path):
    path = path_with_only(tmp_path / "bin")
    Path(path, "redis-server").symlink_to(shutil.which("redis-server@6.2"))
    assert lacking(run_in(checkout, "hack/tools", "redis-server", PATH=path)) == {"redis-server"}
    Path(path, "redis-server").unlink()
    Path(path, "redis-server").symlink_to(shutil.which("redis-server"))
    assert run_in(checkout, "hack/tools", "redis-server", PATH=path).returncode == 0


def test_chromium_is_found_under_the_name_that_it_has_on_ubuntu(checkout, tmp_path):
    # Debian's `chromium` is a script that needs much of the system, so only that name is taken off PATH.
    browser = shutil.which("chromium")
    programs = {each.name for folder in ("/usr/bin", "/bin") for each in Path(folder).iterdir()}
    others = {name for name in programs if not re.match("chromium|google-chrome|apt-get", name)}
    path = path_with_only(tmp_path / "bin", *others)
    Path(path, "chromium-browser").symlink_to(browser)
    assert run_in(checkout, "hack/tools", "chromium", PATH=path).returncode == 0
    assert "Chrom" in run_in(checkout, ".tools/bin/chromium", "--version", PATH=path).stdout


def test_a_release_that_conda_forge_lacks_is_listed_with_the_rest(checkout):
    done = run_in(checkout, "hack/tools", "redis-server@0.1", "no-such-program")
    assert lacking(done) == {"redis-server@0.1", "no-such-program"}


def test_a_pin_that_conda_forge_lacks_gives_way_and_a_cut_install_is_done_again(checkout):
    pins = checkout / "hack/sources/conda.sh"
    pins.write_text(re.sub(r"actionlint=[\d.]+", "actionlint=0.0.1", pins.read_text()))
    # What an install leaves when it is killed in the middle of copying the program.
    cut = checkout / ".tools/actionlint-0.0.1/bin/actionlint"
    cut.parent.mkdir(parents=True)
    cut.touch(0o755)
    (checkout / ".tools/actionlint-0.0.1.partial").touch()

    assert run_in(checkout, "hack/tools", "actionlint").returncode == 0
    # Without micromamba, the machine's own is used.
    program = ".tools/bin/actionlint" if shutil.which("micromamba") else "actionlint"
    assert "built with" in run_in(checkout, program, "--version").stdout
    assert (checkout / ".tools/bin").stat().st_mode & 0o055 == 0o055  # whatever the umask


def test_an_environment_whose_making_failed_is_made_again(checkout):
    # What `python -m venv` leaves on a Debian without python3-venv: an interpreter, and no pip.
    run_in(checkout, sys.executable, "-m", "venv", "--without-pip", ".venv")
    python = Path(sys.executable).resolve()
    # The variable makes pip refuse at once to install the packages, which is not under test.
    done = run_in(checkout, "make", ".venv/installed", f"PYTHON={python}", PIP_REQUIRE_HASHES="1")
    assert run_in(checkout, ".venv/bin/pip", "--version").returncode == 0, done.stdout


@pytest.mark.parametrize("name", [".venv", ".venv-oldest", ".venv-newest"])
def test_a_finished_environment_is_made_again_once_it_is_moved_or_loses_its_python(checkout, name):
    def is_kept(folder):
        return run_in(folder, "make", "--question", f"{name}/installed").returncode == 0

    run_in(checkout, sys.executable, "-m", "venv", "--without-pip", name)
    (checkout / name / "installed").touch()
    assert is_kept(checkout)
    moved = checkout.rename(checkout.with_name("moved"))
    assert not is_kept(moved)
    assert is_kept(moved.rename(checkout))
    (checkout / name / "bin/python").unlink()
    assert not is_kept(checkout)
