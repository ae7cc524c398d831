"""`spec.console`, opened with the manual's own commands."""

import shlex
from contextlib import closing, contextmanager
from urllib.error import HTTPError
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from support import manual
from support.cluster import delayed_queue, eventually, setting
from support.processes import Process

SECTION = manual.sections(manual.ROOT / "docs/how-to/console.md")["In a cluster"]
(PRINT_ADDRESS, FORWARD), ROTATE = (
    [shlex.split(line.removeprefix("kubectl ")) for line in block.splitlines()]
    for block in manual.blocks_in("sh", SECTION)
)


@contextmanager
def forwarding(namespace, log):
    command = ["kubectl", "--kubeconfig", setting("KUBECONFIG"), "-n", namespace.name, *FORWARD]
    process = Process(command, log, {})
    try:
        yield process.wait_for_log("Forwarding from")
    finally:
        process.kill()


def new_browser():
    opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())

    def visit(url):
        try:
            reply = opener.open(url, timeout=30)
        except HTTPError as refusal:
            reply = refusal
        with closing(reply):
            return reply.status, reply.read().decode()

    return visit


def test_the_console_comes_up_from_the_resource_alone_and_shows_a_failed_job(namespace, tmp_path):
    # The app has that module, and the operator's image does not.
    env = [{"name": "RQ_CONNECTION_CLASS", "value": "jobs.Redis"}, {"name": "PYTHONPATH", "value": "/app"}]
    namespace.deploy("shop", env=env, timer={"replicas": 1}, console={"enabled": True})
    has_extra = "from importlib.util import find_spec; print(bool(find_spec('waitress')))"
    assert namespace.python(has_extra, "shop").strip() == "False"
    namespace.call("schedule", seconds="not a number", name="shop")
    eventually(lambda: namespace.call("counts", name="shop")["failed"] == 1)

    namespace.wait_reason("Serving", "ConsoleReady", "shop")
    [pod] = namespace.pods("console", "shop")
    assert pod["spec"]["containers"][0]["image"] == setting("OPERATOR_IMAGE")
    address = namespace.kubectl(*PRINT_ADDRESS).strip()
    errors = urljoin(address, "/errors")
    with forwarding(namespace, tmp_path / "forward.log"):
        visit = new_browser()
        assert [visit(url)[0] for url in (urljoin(address, "/"), errors)] == [401, 401]
        status, page = visit(address)
        assert (status, "Overview" in page) == (200, True)
        eventually(lambda: "jobs.sleep" in visit(errors)[1])

    for command in ROTATE:
        namespace.kubectl(*command)
    namespace.wait_rolled_out("shop-console")
    assert namespace.kubectl(*PRINT_ADDRESS).strip() != address

    namespace.apply(delayed_queue("shop", env=env, timer={"replicas": 1}, console={"enabled": False}))
    left = (
        "get",
        "deployments,services,secrets,pods",
        "-l",
        "app.kubernetes.io/component=console",
        "-o",
        "name",
    )
    eventually(lambda: not namespace.kubectl(*left))
