import os
import re
import subprocess
import sysconfig

import pytest

from console.visiting import Console
from support.manual import ROOT
from support.processes import Process, is_running
from support.servers import free_port
from support.waiting import wait_for


@pytest.mark.slow
def test_the_demo_shows_jobs_that_flow_and_fail_and_leaves_nothing_running(rig):
    port, path = free_port(), os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    demo = Process([ROOT / "hack" / "console", "--port", port], rig.folder / "log", {"PATH": path}, port=port)
    rig.processes.append(demo)
    console = Console(demo)
    console.sign_in()
    url, command = re.search(r"Its Redis is at (\S+)\n.*\n(.*)", demo.log).groups()
    bare = {name: value for name, value in os.environ.items() if name == "PYTHONPATH"} | {"PATH": os.defpath}
    added = subprocess.check_output(["sh", "-c", command], cwd=rig.folder, env=bare, text=True).split()[0]
    assert url in command
    wait_for(lambda: "shop.troubles.price_basket" in console.request("GET", "/errors").text, 60)
    assert "shop.jobs." in console.request("GET", "/jobs?state=finished").text
    assert "report-1" in console.request("GET", "/schedules").text
    wait_for(lambda: "Catalogue of supplier" in console.request("GET", "/batches").text)
    wait_for(lambda: "badge finished" in console.request("GET", f"/job?id={added}").text, interval=0.2)
    family = demo.family()
    demo.popen.terminate()
    demo.exit_code()
    wait_for(lambda: not any(map(is_running, family)))
    assert "Traceback" not in demo.log
