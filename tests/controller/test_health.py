import pytest

from rq_delayed_operator import names
from rq_delayed_operator.snapshot import health
from rq_delayed_operator.snapshot.objects import Observed

RUNC = "failed to create containerd task: OCI runtime create failed: unable to start container process: "


def faults(wrapper, reason, message):
    state = {"terminated": {"reason": reason, "exitCode": 128, "message": message}}
    status = {"name": "worker", "image": "shop:1", "ready": False, "restartCount": 0, "state": state}
    observed = Observed("shop")
    observed.objects[names.POD]["a"] = {
        "metadata": {"name": "a", "labels": names.selector("shop", "worker", "default")},
        "spec": {"containers": [{"name": "worker", "command": [*wrapper, "rq-delayed"]}]},
        "status": {"containerStatuses": [status]},
    }
    return list(health.faults(observed))


@pytest.mark.parametrize(
    ("wrapper", "reason", "message", "said"),
    [
        (
            [],
            "StartError",
            RUNC + 'exec: "rq-delayed": executable file not found in $PATH',
            "lacks rq-delayed",
        ),
        (["vault"], "StartError", RUNC + 'exec: "vault": executable file not found in $PATH', "lacks vault,"),
        (["vault"], "StartError", "executable file `vault` not found in $PATH", "lacks vault,"),
        (
            ["/a.sh"],
            "StartError",
            RUNC + 'exec: "/a.sh": stat /a.sh: no such file or directory',
            "lacks /a.sh",
        ),
        (["/a.sh"], "StartError", RUNC + 'exec: "/a.sh": permission denied: unknown', "can't run /a.sh"),
        (["uv run"], "StartError", RUNC + 'exec: "uv run": executable file not found', "an item of its own"),
        (["sh", "-c", "…"], "Error", "Fetched\nsh: 1: exec: rq-delayed: not found\n", "lacks rq-delayed"),
        (["env"], "Error", "env: \u2018rq-delayed\u2019: No such file or directory", "lacks rq-delayed"),
    ],
)
def test_the_program_that_is_missing_is_the_one_that_is_named(wrapper, reason, message, said):
    [fault] = faults(wrapper, reason, message)
    assert fault.reason == "NotInstalled"
    assert said in fault.message


@pytest.mark.parametrize(
    ("reason", "message"),
    [
        ("Error", "Error: /etc/rq-delayed/redis-ca/ca.crt: No such file or directory"),
        ("Error", 'secret "vault" not found'),
        ("StartError", RUNC + 'error mounting "/vault": no such file or directory'),
    ],
)
def test_something_else_that_is_missing_is_not_blamed_on_the_image(reason, message):
    assert faults(["vault"], reason, message) == []
