"""Timestamps what changes on the cluster."""

import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from support.cluster import Namespace, setting


@contextmanager
def watching(namespace: Namespace, kind: str, field: str) -> Iterator[list[tuple[float, str, str, str]]]:
    """The time, type, name and one field of each change to the workers' objects of a kind."""
    template = f'jsonpath={{.type}} {{.object.metadata.name}} {{.object{field}}}{{"\\n"}}'
    command = ["kubectl", "--kubeconfig", setting("KUBECONFIG"), "-n", namespace.name, "get", kind]
    command += [
        "-l",
        "app.kubernetes.io/component=worker",
        "--watch",
        "--output-watch-events",
        "-o",
        template,
    ]
    changes: list[tuple[float, str, str, str]] = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:

        def record() -> None:
            for line in watch.stdout or []:
                type_, name, value = line.rstrip("\n").split(" ")
                changes.append((time.time(), type_, name, value))

        threading.Thread(target=record, daemon=True).start()
        try:
            yield changes
        finally:
            watch.terminate()
