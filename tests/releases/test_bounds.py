"""The oldest and newest versions that the package admits are those that `make test` runs on."""

import re
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from support.releases import CHECKOUT

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]


def test_each_lower_bound_is_the_pin_of_the_oldest_environment():
    bounds = {
        canonicalize_name(requirement.name): Version(bound.version)
        for requirement in map(Requirement, PROJECT["dependencies"])
        for bound in requirement.specifier
        if bound.operator == ">="
    }
    pins = re.findall(r"^(\S+)==(.+)", (CHECKOUT / "constraints-oldest.txt").read_text(), re.MULTILINE)
    assert bounds == {canonicalize_name(name): Version(version) for name, version in pins}
    assert bounds["redis"] == Version("5.0")


def test_the_package_lists_the_pythons_from_the_oldest_environment_to_the_newest():
    oldest, newest = re.findall(r"EST_PYTHON := python3\.(\d+)", (CHECKOUT / "Makefile").read_text())
    assert PROJECT["requires-python"] == f">=3.{oldest}"
    listed = re.findall(r"Python :: 3\.(\d+)", " ".join(PROJECT["classifiers"]))
    assert list(map(int, listed)) == list(range(int(oldest), int(newest) + 1))
