"""Proxies that slow traffic down, or change it."""

import socket
import threading
import time
from contextlib import suppress

from support.proxy import Proxy

PACKET = 16 * 1024


class SlowLink(Proxy):
    """Carries `rate` bytes a second on each connection, each way. With `path`, it is a unix socket too.

    Like a wire it holds little itself, so what has not crossed yet stays in the sender's kernel.
    """

    def __init__(self, target_port, rate, *, path=None, **hooks):
        super().__init__(target_port, **hooks)
        self._rate = rate
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, PACKET)
        self.port = self._listener.getsockname()[1]
        if path:
            listener = socket.create_server(str(path), family=socket.AF_UNIX)
            self._sockets.add(listener)
            threading.Thread(target=self._accept_unix, args=(listener,), daemon=True).start()

    def _accept_unix(self, listener):
        with suppress(OSError):
            while True:
                client, server = listener.accept()[0], socket.create_connection(self._target)
                self._sockets |= {client, server}
                for way in ((client, server, "on_request"), (server, client, "on_reply")):
                    threading.Thread(target=self._pump, args=way, daemon=True).start()

    def _pump(self, source, sink, hook):
        with suppress(OSError):
            while data := source.recv(PACKET):
                if look := getattr(self, hook):
                    look(data)
                time.sleep(len(data) / self._rate)
                sink.sendall(data)
        self._close(source, sink)


class WithoutInfoFields(Proxy):
    """Hides fields of INFO, as some hosted servers do."""

    def __init__(self, target_port, *fields):
        super().__init__(target_port)
        self._fields = [f"\n{field}:".encode() for field in fields]

    def _pump(self, source, sink, hook):
        with suppress(OSError):
            while data := source.recv(1 << 20):
                for field in self._fields:
                    data = data.replace(field, field.upper())  # the reply must keep its length
                sink.sendall(data)
        self._close(source, sink)
