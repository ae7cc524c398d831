"""`rq-delayed copy`."""

import sys

import click
from redis import RedisError

from rq_delayed.admin import copying
from rq_delayed.cli.options import Setup, with_session
from rq_delayed.connection.clients import RedisSettings
from rq_delayed.errors import SetupError
from rq_delayed.model.words import counted
from rq_delayed.store.errors import describe
from rq_delayed.store.session import Session


@click.command()
@click.argument("target")
@click.option("--check", "only_checks", is_flag=True, help="Only find out whether the copy would work.")
@with_session
def copy(*, setup: Setup, session: Session, target: str, only_checks: bool) -> None:
    """Copy the Redis database to another server.

    TARGET is the URL of an empty database. With - as TARGET, the URL is read from standard input, so that ps
    doesn't show its password. Suspend the workers and stop the producers first.
    """
    url = sys.stdin.readline() if target == "-" else target
    if not url.strip():
        raise click.UsageError("The target's URL is empty. Does `kubectl exec` have its -i?")
    other = RedisSettings(url=url).connect()
    try:
        other.ping()
    except RedisError as error:
        raise SetupError(f"can't use the target: {describe(error)}") from error
    for warning in copying.check(session.redis, other):
        click.echo(f"Warning: {warning}", err=True)
    if only_checks:
        click.echo("The target is empty, and can take the jobs.")
        return
    try:
        keys = copying.copy_database(session.redis, other)
    except BaseException:
        click.echo(
            "The source is unchanged. Remove any keys from the target before you copy again.",
            err=True,
        )
        raise
    click.echo(f"Copied {counted(keys, 'key')}. Workers are suspended on both.")
