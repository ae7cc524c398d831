"""A real app's web server, through which a test sees what the app's users see."""

import json
import socket
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from support.servers import free_port
from support.waiting import wait_for


class Web:
    def __init__(self, rig, *command):
        """`command` is Python's arguments, and ends where the port goes."""
        self._port = free_port()
        server = rig.python(*command, self._port)
        wait_for(lambda: self._listens() or not server.alive)

    def get(self, path):
        return self._ask("GET", path)

    def post(self, path):
        return self._ask("POST", path)

    def wait(self, path, until=bool):
        """The page, once `until` holds for it."""
        return wait_for(lambda: until(page := self.get(path)) and page, message=f"{path} is not ready")

    def _ask(self, method, path):
        request = Request(f"http://127.0.0.1:{self._port}{path}", method=method)
        try:
            return json.load(build_opener(ProxyHandler({})).open(request, timeout=30))
        except HTTPError as reply:
            return json.load(reply)

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0
