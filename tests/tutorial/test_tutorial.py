"""Follows docs/tutorial/index.md in one shell, from an empty folder, on a cluster of its own."""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from support import manual

pytestmark = [pytest.mark.tutorial, pytest.mark.timeout(1500)]

STEPS = manual.sections(manual.ROOT / "docs/tutorial/index.md")
# As the reader's browser does, which the page tells to start inside the cluster's network.
BROWSE = """
import sys
from support.browsers import chromium
from support.waiting import wait_for
import socket
wait_for(lambda: socket.socket().connect_ex(("127.0.0.1", 9471)) == 0)
with chromium() as browser:
    page = browser.new_page()
    page.goto(sys.argv[1])
    page.get_by_role("link", name="Errors", exact=True).click()
    page.get_by_role("link", name="KeyError in shop.jobs.send_receipt").click()
    page.get_by_text("receipt-coffee").first.wait_for()
    print("In the browser:", page.inner_text("main"))
"""


def as_commands(step):
    """A block that is no command starts with the name of its file."""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", step, re.MULTILINE | re.DOTALL):
        if language == "sh":
            yield block
        else:
            name, _, where = block.splitlines()[0].removeprefix("# ").partition(", ")
            yield f"printf %s {shlex.quote(block)} {'>>' if where == 'at its end' else '>'} {name}\n"


@pytest.fixture
def shell(tmp_path):
    """Runs a step's commands, and returns what they have printed."""
    is_up = subprocess.run([manual.ROOT / "hack/cluster", "run", "true"], capture_output=True).returncode == 0
    assert not is_up, "a cluster is up already: remove it with 'hack/cluster down'"
    (tmp_path / "rq-delayed").symlink_to(manual.ROOT)
    env = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "PYTHONPATH"))}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    bash = subprocess.Popen(["bash", "-e"], cwd=tmp_path, env=env, text=True, start_new_session=True, **pipes)

    print("trap 'echo FAILED' EXIT", file=bash.stdin)  # the port-forward would keep the pipe open

    def run(commands):
        print(f"{{\n{commands}\n}} </dev/null\necho END OF STEP", file=bash.stdin, flush=True)
        lines = []
        while (line := bash.stdout.readline()) != "END OF STEP\n":
            assert line not in ("", "FAILED\n"), "a command has failed"
            lines.append(line)
            print(line, end="")
        return "".join(lines)

    yield run
    subprocess.run([manual.ROOT / "hack/cluster", "down"], check=True)
    with suppress(ProcessLookupError):
        os.killpg(bash.pid, signal.SIGKILL)  # with the port-forward
    bash.communicate()


def test_every_command_does_what_the_page_says(shell):
    def follow(title):
        return shell("".join(as_commands(steps.pop(title))))

    steps = {title: text for title, text in STEPS.items() if "```" in text}
    follow("1. Make the app")
    follow("2. Start a cluster")
    pods = follow("3. Run the workers")
    assert re.findall(r"(?m)^shop-(\w+)", pods) == ["console", "dq", "timer", "timer", "worker"]
    assert "Your tea costs 4 EUR" in follow("4. Delay a job")
    assert "count-stock" in follow("5. Add a schedule")
    shell("until in_pod rq-delayed schedules | grep finished; do :; done")

    found = follow("6. Find a failure")
    assert "The job has failed" in found
    browse = ["env", f"PYTHONPATH={manual.ROOT / 'tests'}", sys.executable, "-c", BROWSE]
    address = re.search(r"http://127.0.0.1:9471/\S+", found)[0]
    assert "PRICES[item]" in shell(f"../rq-delayed/hack/cluster run {shlex.join([*browse, address])}")

    deployed = follow("7. Deploy the fix while a job is running")
    assert len(re.findall(r"(?m)^shop-worker\S+ +1/1 +Running", deployed)) == 2
    assert "Your coffee costs 5 EUR" in deployed
    assert "Items on sale: 1" in deployed
    follow("8. Clean up")
    assert not steps
