"""Finds the Redis commands in a script's source, so that it can check them before it writes."""

import re

# By the fewest arguments that each takes: Redis checks the right to a command only as it would be called.
_BY_ARGUMENTS = {
    0: "TIME",
    1: "BITFIELD DEL EXISTS GET HGETALL HKEYS HLEN HRANDFIELD KEYS LLEN LPOP PERSIST PTTL SCARD "
    "SPOP SRANDMEMBER TYPE UNLINK ZCARD ZPOPMAX ZPOPMIN ZRANDMEMBER",
    2: "COPY EXPIRE HDEL HEXISTS HGET HMGET HSCAN HSTRLEN LINDEX LPOS LPUSH PEXPIRE RENAME RPUSH SADD SET "
    "SISMEMBER SMISMEMBER SREM SSCAN ZMSCORE ZREM ZSCAN ZSCORE",
    3: "HINCRBY HINCRBYFLOAT HSET HSETNX LRANGE LREM LSET XRANGE ZADD ZCOUNT ZINCRBY ZRANGE ZRANGEBYSCORE "
    "ZREMRANGEBYRANK ZREMRANGEBYSCORE ZREVRANGE",
    4: "LMOVE XADD",
}
ARGUMENTS = {name: count for count, names in _BY_ARGUMENTS.items() for name in names.split()}


def commands_in(source: str) -> list[str]:
    """A script must name each command in quotes and capitals. A test finds one that the table lacks."""
    return sorted(set(re.findall(r"'([A-Z]+)'", source)) & ARGUMENTS.keys())


def checks_of(source: str) -> str:
    """An expression for prelude/commands.lua. Spelt out, it builds no table on each call."""
    return " and ".join(f"check('{name}'{', key' * ARGUMENTS[name]})" for name in commands_in(source))
