"""Which names a TLS certificate may have, when a cluster or a Sentinel chooses the server for us."""

import ssl
from collections.abc import Sequence
from typing import Any

from redis.connection import Connection, ConnectionPool

# OpenSSL's codes for a trusted certificate that names another host, or another IP address.
WRONG_NAME = (62, 64)


class _BeforeHandshake(Connection):
    """As a last base class, it runs between the TCP connection and the handshake, which both go by `host`."""

    expected_name: str

    def _connect(self) -> Any:
        opened = super()._connect()  # type: ignore[no-untyped-call]
        self.host = self.expected_name
        return opened


def accept_certificates_for(hosts: Sequence[str], pool: ConnectionPool) -> None:
    """A server's certificate may name one of `hosts`, in place of the address that we reach it by.

    Servers mostly announce IP addresses, while their certificates name the host that users are given.
    A handshake checks only one name, so each is tried in turn, starting with the last that worked.
    """
    worked: dict[str, str] = {}

    class AnyNameConnection(pool.connection_class, _BeforeHandshake):  # type: ignore[misc,name-defined]
        def _connect(self) -> Any:
            address = self.host
            names = list(dict.fromkeys([worked.get(address, address), address, *hosts]))
            while True:
                self.expected_name = names.pop(0)
                try:
                    opened = super()._connect()
                except ssl.SSLCertVerificationError as error:
                    if not names or error.verify_code not in WRONG_NAME:
                        raise
                else:
                    worked[address] = self.expected_name
                    return opened
                finally:
                    self.host = address

    pool.connection_class = AnyNameConnection
