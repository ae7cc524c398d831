"""Finds the node of a Redis Cluster that holds our keys."""

import re
from typing import Any

from redis import RedisError, ResponseError
from redis.connection import ConnectionPool
from redis.crc import key_slot

from rq_delayed.connection.certificates import accept_certificates_for
from rq_delayed.connection.sockets import Address
from rq_delayed.model.keys import KEY_PREFIX


def follow_slot_owner(pool: ConnectionPool) -> None:
    """Has each new connection go to the cluster node that holds our slot, if the server is a cluster.

    All keys share that slot, so a plain client serves, and RQ's transactions work as they are.
    """
    options = dict(pool.connection_kwargs)
    seed: Address = (options["host"], int(options.get("port", 6379)))
    accept_certificates_for([seed[0]], pool)
    plain_class = pool.connection_class
    nodes = [seed]

    def ask(node: Address) -> Address:
        connection = plain_class(**options | {"host": node[0], "port": node[1]})
        try:
            holders = [(host or node[0], port) for host, port in _slot_holders(connection)]
        finally:
            connection.disconnect()
        if not holders:
            return node
        nodes[:] = dict.fromkeys([*holders, seed])
        return holders[0]

    def find_owner() -> Address:
        *others, last = nodes
        for node in others:
            try:
                return ask(node)
            except RedisError:
                continue
        return ask(last)

    class SlotOwnerConnection(plain_class):  # type: ignore[misc,valid-type]
        def _connect(self) -> Any:
            self.host, self.port = find_owner()
            return super()._connect()

    pool.connection_class = SlotOwnerConnection


def _slot_holders(connection: Any) -> list[Address]:
    """The owner of our slot and then its replicas, as far as this server tells. An empty host is its own."""
    try:
        connection.send_command("CLUSTER", "SLOTS")
        ranges = connection.read_response()
    except ResponseError:  # it is no cluster, or it forbids the command
        return _redirection(connection)
    for first, last, *holders in ranges:
        if first <= key_slot(KEY_PREFIX.encode()) <= last:
            return [((host or b"").decode(), port) for host, port, *_ in holders]
    return []


def _redirection(connection: Any) -> list[Address]:
    try:
        connection.send_command("EXISTS", KEY_PREFIX)
        connection.read_response()
    except ResponseError as error:
        # Read from the text, because older versions of redis-py raise no MovedError on a plain connection.
        if moved := re.fullmatch(r"(?:MOVED )?\d+ (\S*):(\d+)", str(error)):
            return [(moved[1], int(moved[2]))]
    return []  # after any other error too: the caller's own command will meet it
