"""Serves the console over HTTP."""

import logging
from collections.abc import Callable

from waitress.server import create_server

from rq_delayed.console.app import create_app
from rq_delayed.console.settings import Settings
from rq_delayed.errors import SetupError
from rq_delayed.store.session import Session

THREADS = 8
MOST_BODY_BYTES = 1024 * 1024


def listen(session: Session, settings: Settings, host: str, port: int) -> Callable[[], None]:
    """Returns what serves until a KeyboardInterrupt."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns of every request that waits
    try:
        server = create_server(
            create_app(session, settings),
            listen=f"[{host}]:{port}" if ":" in host else f"{host}:{port}",
            threads=THREADS,
            ident="",
            max_request_body_size=MOST_BODY_BYTES,
        )
    except (OSError, ValueError) as error:
        raise SetupError(f"can't listen on {host}, port {port}: {error}") from error
    return server.run
