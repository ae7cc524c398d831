"""Runs a pool's worker with no cluster, by the command and variables that the operator gives its pod."""

import os
import sys
from pathlib import Path

from rq_delayed_operator import names
from rq_delayed_operator.manifests import deployments
from support.controller import PLATFORM, resource
from support.processes import Process
from support.servers import free_port
from support.waiting import wait_for


def start_pool(rig, spec, name="default", env=None):
    """Returns once the pod would be ready. The rig's folder is the image's working directory."""
    queue = resource(**spec)
    [pool] = (pool for pool in queue.spec.workers if pool.name == name)
    template = deployments.workers(queue, pool, PLATFORM, {})[0]["spec"]["template"]
    [container] = template["spec"]["containers"]
    fields = {f"metadata.labels['{label}']": value for label, value in template["metadata"]["labels"].items()}
    fields["metadata.name"] = f"{name}-{len(rig.processes)}"

    def resolved(variable):
        match variable:
            case {"value": value}:
                return value
            case {"valueFrom": {"fieldRef": {"fieldPath": path}}}:
                return fields[path]
        url = {"name": names.redis_name(queue.metadata.name), "key": "url"}
        assert variable["valueFrom"] == {"secretKeyRef": url}
        return rig.server.url

    port = free_port()  # tests run side by side
    image = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", **(env or {})}
    variables = {each["name"]: resolved(each) for each in container["env"]} | {"RQ_DELAYED_PORT": str(port)}
    log = rig.folder / f"process-{len(rig.processes)}.log"
    worker = Process(container["command"] + container["args"], log, rig.env | image | variables, port=port)
    rig.processes.append(worker)
    worker.wait_for_log("Worker ready")
    wait_for(lambda: (worker.get(container["readinessProbe"]["httpGet"]["path"]) or [None])[0] == 200)
    return worker
