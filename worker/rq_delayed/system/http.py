"""The small HTTP server behind probes and readings."""

import json
import socket
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from rq_delayed.errors import SetupError
from rq_delayed.model.masking import mask_text
from rq_delayed.system.threads import start_vital_thread


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes
    content_type: str = "application/json"

    @classmethod
    def of(cls, status: int, document: object) -> "Response":
        return cls(status, json.dumps(document).encode() + b"\n")


Route = Callable[[Mapping[str, str]], Response]


def probe(problem: Callable[[], str | None]) -> Route:
    def answer(query: Mapping[str, str]) -> Response:
        cause = problem()
        return Response.of(503, {"error": mask_text(cause)}) if cause else Response.of(200, {"ok": True})

    return answer


def serve(port: int, routes: Mapping[str, Route]) -> None:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10
        # The operator asks every second, so it keeps its connection, and gets each answer in one piece.
        protocol_version = "HTTP/1.1"
        wbufsize = -1
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            url = urlsplit(self.path)
            if route := routes.get(url.path):
                response = route(dict(parse_qsl(url.query)))
            else:
                response = Response.of(404, {"error": f"the paths are {', '.join(routes)}"})
            self.send_response(response.status)
            self.send_header("Content-Type", response.content_type)
            self.send_header("Content-Length", str(len(response.body)))
            # The next connection may lead to a replica that is well. And one that has no thread of its own
            # keeps all others waiting.
            if response.status != HTTPStatus.OK or threading.current_thread().name == "http":
                self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(response.body)

        def log_message(self, format: str, *args: object) -> None:
            """Probes come every second."""

    # Not HTTPServer: it looks its own name up in DNS, which can hang.
    class Server(ThreadingTCPServer):
        daemon_threads = True

        def process_request(self, request: Any, client_address: Any) -> None:
            try:
                super().process_request(request, client_address)
            except RuntimeError:  # jobs have used up the pod's threads, and a failed probe would kill them
                self.process_request_thread(request, client_address)

    both = socket.has_dualstack_ipv6()
    server = Server(("", port), Handler, bind_and_activate=False)
    server.socket.close()
    try:
        server.socket = socket.create_server(
            ("", port), family=socket.AF_INET6 if both else socket.AF_INET, dualstack_ipv6=both
        )
    except OSError as error:
        raise SetupError(f"can't listen on port {port}: {error.strerror}") from error
    start_vital_thread("http", server.serve_forever)
