"""A loopback proxy in front of Redis, with which a test cuts, holds or swallows traffic."""

import socket
import threading
from contextlib import suppress

from support.servers import free_port


class Cut(Exception):
    """Raised by a hook: the connection ends, and the data in hand is lost."""


class Proxy:
    """`on_request` and `on_reply` see each chunk before it is passed on, and may block or raise `Cut`."""

    def __init__(self, target_port, *, on_request=None, on_reply=None):
        self.on_request, self.on_reply = on_request, on_reply
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", free_port()))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}/0"
        self._sockets, self._silenced = set(), set()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._close(self._listener, *self._sockets)

    def silence(self):
        """Today's connections stay open and carry nothing, as behind a firewall that forgot them."""
        self._silenced |= self._sockets

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        try:
            server = socket.create_connection(self._target)
        except OSError:
            self._close(client)
            return
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sockets.add(end)
        threading.Thread(target=self._pump, args=(server, client, "on_reply"), daemon=True).start()
        self._pump(client, server, "on_request")

    def _pump(self, source, sink, hook):
        with suppress(OSError, Cut):
            while data := source.recv(1 << 20):
                if look := getattr(self, hook):
                    look(data)
                if source not in self._silenced:
                    sink.sendall(data)
        self._close(source, sink)

    def _close(self, *ends):
        for end in ends:
            self._sockets.discard(end)
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()
