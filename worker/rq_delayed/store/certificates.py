"""Which names a TLS certificate may have, when a cluster or a Sentinel chooses the server for us."""

import socket
import ssl
from collections.abc import Sequence
from typing import Any

from redis.connection import ConnectionPool

# OpenSSL's codes for a trusted certificate that names another host, or another IP address.
WRONG_NAME = (62, 64)


def accept_certificates_for(hosts: Sequence[str], pool: ConnectionPool) -> None:
    """A server's certificate may name one of `hosts`, in place of the address that we reach it by.

    Servers mostly announce IP addresses, while their certificates name the host that users are given.
    A handshake checks only one name, so each is tried in turn, starting with the last that worked.
    """
    worked: dict[str, str] = {}

    class AnyNameConnection(pool.connection_class):  # type: ignore[misc,name-defined]
        host: str

        def _connect(self) -> Any:
            names = list(dict.fromkeys([worked.get(self.host, self.host), self.host, *hosts]))
            while True:
                self._expected_name = names.pop(0)
                try:
                    opened = super()._connect()
                except ssl.SSLCertVerificationError as error:
                    if not names or error.verify_code not in WRONG_NAME:
                        raise
                else:
                    worked[self.host] = self._expected_name
                    return opened

        def _wrap_socket_with_ssl(self, opened: socket.socket) -> Any:
            address, self.host = self.host, self._expected_name  # redis-py checks against `host`
            try:
                return super()._wrap_socket_with_ssl(opened)
            finally:
                self.host = address

    pool.connection_class = AnyNameConnection
