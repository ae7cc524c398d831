"""`rq-delayed console`."""

import secrets
import signal
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec

import click

from rq_delayed.cli.options import Setup, explained, option, with_logging, with_setup
from rq_delayed.cli.triage_options import hide_option
from rq_delayed.console.settings import Network, PublicUrl, Settings, as_header_name, as_network, as_token
from rq_delayed.errors import SetupError
from rq_delayed.logs.outages import Trouble
from rq_delayed.store.session import Session


@click.command()
@option("--port", type=click.IntRange(1, 65535), default=9471, help="Listen on this port.")
@option(
    "--host",
    envvar="RQ_DELAYED_CONSOLE_HOST",
    default="127.0.0.1",
    help="Listen on this address, or on all addresses with *.",
)
@option(
    "--token",
    envvar="RQ_DELAYED_CONSOLE_TOKEN",
    type=explained(as_token),
    metavar="TOKEN",
    help="The token with which people sign in. Without one, the console makes a token and prints it. "
    "Prefer the variable RQ_DELAYED_CONSOLE_TOKEN, because ps shows flags.",
)
@option("--read-only", is_flag=True, help="Refuse every change, such as requeueing or deleting a job.")
@hide_option
@option(
    "--public-url",
    type=explained(PublicUrl.parse),
    metavar="URL",
    help="The address at which browsers reach the console through a proxy, such as "
    "https://ops.example.com/shop.",
)
@option(
    "--user-header",
    type=explained(as_header_name),
    metavar="NAME",
    help="Take the user's name from this header of a sign-in proxy, such as X-Forwarded-User.",
)
@option(
    "--trusted-proxy",
    envvar="RQ_DELAYED_TRUSTED_PROXIES",
    type=explained(as_network),
    metavar="ADDRESS",
    multiple=True,
    help="Believe --user-header only from this address or network. You can repeat this flag.",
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
    user_header: str | None,
    trusted_proxy: Sequence[Network],
) -> None:
    """Serve the web console.

    It shows queues, errors, jobs, workers and schedules, and lets you change them.
    """
    if not (find_spec("flask") and find_spec("waitress")):
        raise SetupError("the console needs its extra: pip install 'rq-delayed[console]'")
    from rq_delayed.console.server import listen

    settings = Settings(
        token=token or secrets.token_urlsafe(24),
        is_read_only=read_only,
        hides_arguments=hide_arguments,
        public_url=public_url,
        user_header=user_header,
        trusted_proxies=trusted_proxy,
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
