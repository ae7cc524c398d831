"""What Redis is asked to do in Lua, by MONITOR. Counts don't depend on how busy the machine is."""

import socket
from contextlib import contextmanager
from dataclasses import dataclass

END = b"the end of what is monitored"


@dataclass
class ScriptCall:
    commands: int = 0
    size: int = 0  # of its arguments and those of its commands, as MONITOR prints them


@contextmanager
def script_calls(rig):
    """Gives a list, which is filled at the end of the block."""
    calls = []
    with socket.create_connection(("127.0.0.1", rig.server.port)) as link, link.makefile("rb") as lines:
        link.sendall(b"MONITOR\r\n")
        assert lines.readline() == b"+OK\r\n"
        yield calls
        rig.redis.echo(END)
        while END not in (line := lines.readline()):
            assert line, "Redis has closed the connection"
            client, _, command = line.partition(b"] ")
            if client.endswith(b" lua"):
                calls[-1].commands += 1
                calls[-1].size += len(command)
            elif command[:6].upper() in (b'"EVAL"', b'"EVALS', b'"EVAL_', b'"FCALL'):
                calls.append(ScriptCall(size=len(command)))
