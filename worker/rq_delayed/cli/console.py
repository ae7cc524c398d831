"""`rq-delayed console`."""

import secrets
import signal
from contextlib import suppress
from importlib.util import find_spec

import click

from rq_delayed.cli.options import Setup, explained, option, with_logging, with_setup
from rq_delayed.cli.triage_options import hide_option
from rq_delayed.console.settings import PublicUrl, Settings, as_token
from rq_delayed.errors import SetupError
from rq_delayed.logs.outages import Trouble
from rq_delayed.store.session import Session


@click.command()
@option("--port", type=click.IntRange(1, 65535), default=9471, help="Listen on this port.")
@option(
    "--host",
    envvar="RQ_DELAYED_CONSOLE_HOST",
    default="127.0.0.1",
    help="Listen on this address, or with * on all.",
)
@option(
    "--token",
    envvar="RQ_DELAYED_CONSOLE_TOKEN",
    type=explained(as_token),
    help="Signs people in. Without one, it makes one and prints it. Prefer the variable: flags show in ps.",
)
@option("--read-only", is_flag=True, help="Refuse every change.")
@hide_option
@option(
    "--public-url",
    type=explained(PublicUrl.parse),
    metavar="URL",
    help="Where browsers reach it through a proxy, such as https://ops.example.com/shop.",
)
@with_setup
@with_logging
def console(
    *,
    setup: Setup,
    port: int,
    host: str,
    token: str | None,
    read_only: bool,
    hide_arguments: bool,
    public_url: PublicUrl | None,
) -> None:
    """Serve a web page for queues, errors, jobs, workers and schedules."""
    if not (find_spec("flask") and find_spec("waitress")):
        raise SetupError("the console needs its extra: pip install 'rq-delayed[console]'")
    from rq_delayed.console.server import listen

    settings = Settings(
        token=token or secrets.token_urlsafe(24),
        is_read_only=read_only,
        hides_arguments=hide_arguments,
        public_url=public_url,
    )
    serve = listen(Session(setup.redis.connect(), Trouble()), settings, host, port)
    local = "127.0.0.1" if host in ("*", "0.0.0.0") else f"[{host}]" if ":" in host else host
    address = public_url or f"http://{local}:{port}"
    # A token that was given may be a Secret, and this line may end up in a log.
    click.echo(f"The console is at {address}/" + ("" if token else f"?token={settings.token}"))
    for signum in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signum, signal.default_int_handler)  # which ends `serve`
    with suppress(KeyboardInterrupt):  # from a signal that came during the start
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM, signal.SIGINT})
        serve()
