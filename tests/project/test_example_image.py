"""Needs the provider's image builder and the operator's image, which `make test-cluster` has."""

import pytest

from support.cluster import run, setting
from support.releases import CHECKOUT

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(300)]


def test_the_pods_user_can_read_an_image_of_files_that_only_their_owner_could(checkout):
    with (checkout / "examples/Dockerfile").open("a") as dockerfile:
        dockerfile.write('RUN test "$(id -u)" != 0 && python -c "import shop.rush"\n')
    tag, base = "localhost/shop:private-checkout", setting("OPERATOR_IMAGE")
    run(str(CHECKOUT / "hack/cluster"), "build-image", tag, str(checkout / "examples"), base)
