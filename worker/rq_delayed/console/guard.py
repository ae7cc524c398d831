"""Decides who may see and change what. It runs before every route, so a new one is closed by default."""

import hashlib
import hmac
import ipaddress
import logging
import secrets
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, urlsplit

from flask import (
    Blueprint,
    Flask,
    Response,
    abort,
    flash,
    redirect,
    render_template,
    request,
    session,
    url_for,
)
from flask.sessions import SecureCookieSessionInterface
from flask.typing import ResponseReturnValue
from redis import RedisError

from rq_delayed.console import drafts
from rq_delayed.console.context import context, local_page, referring_page
from rq_delayed.console.settings import Settings
from rq_delayed.console.visits import SIGNED_IN_FOR

log = logging.getLogger(__name__)
pages = Blueprint("guard", __name__)

UNMADE = "Your change was not made, because you were signed out."
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def install(app: Flask, settings: Settings) -> None:
    token = _as_bytes(settings.token)
    app.secret_key = hmac.digest(token, b"cookie key", "sha256")
    app.session_interface = _Cookies()
    app.config.update(
        # Browsers share a host's cookies between its ports, and two consoles may be forwarded to localhost.
        SESSION_COOKIE_NAME=f"rq-delayed-{hashlib.sha256(app.secret_key).hexdigest()[:8]}",
        SESSION_COOKIE_SAMESITE="Lax",  # so that a link in an alert opens signed in
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=SIGNED_IN_FOR,
    )
    app.register_blueprint(pages)
    if settings.public_url and settings.public_url.prefix:
        _serve_under(app, settings.public_url.prefix)


def _serve_under(app: Flask, prefix: str) -> None:
    """Whether or not the proxy has taken the prefix off."""
    inner = app.wsgi_app

    def with_prefix(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        own = path.removeprefix(prefix) if f"{path}/".startswith(f"{prefix}/") else path
        return inner(environ | {"SCRIPT_NAME": prefix, "PATH_INFO": own or "/"}, start_response)

    app.wsgi_app = with_prefix  # type: ignore[method-assign]


class _Cookies(SecureCookieSessionInterface):
    digest_method = staticmethod(hashlib.sha256)

    def get_cookie_path(self, app: Flask) -> str:
        return request.script_root or "/"

    def get_cookie_secure(self, app: Flask) -> bool:
        """Not over a port-forward to the same console, which has no TLS."""
        public = context().settings.public_url
        return public is not None and public.origin.startswith("https:") and _host() == public.host


@pages.before_app_request
def _admit() -> ResponseReturnValue | None:
    if request.endpoint in ("guard.health", "static"):
        return None
    settings = context().settings
    if not _is_our_host(settings):
        abort(400, "The console doesn't go by this host name. Behind a proxy, set its public URL.")
    is_change = request.method not in ("GET", "HEAD")
    if is_change and not _is_our_origin(settings):
        abort(403, "Only the console's own pages can change anything. Behind a proxy, set its public URL.")
    if request.endpoint in ("guard.sign_in", "guard.sign_out"):
        return None
    if "token" in request.args and not is_change:  # It must not stay in the address bar.
        return _sign_in(request.args["token"], then=_this_page())
    if not _is_signed_in():
        return _ask_for_token(
            then=referring_page() if is_change else _this_page(), follows_a_change=is_change
        )
    if is_change and settings.is_read_only:
        abort(403, "This console is read-only.")
    return None


@pages.after_app_request
def _add_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    if request.endpoint != "static":
        response.cache_control.no_store = True
    return response


@pages.get("/healthz")
def health() -> ResponseReturnValue:
    return {"ok": True}


@pages.post("/sign-in")
def sign_in() -> ResponseReturnValue:
    then = local_page(request.form.get("then", ""))
    return _sign_in(request.form.get("token", ""), then=then, follows_a_change="unmade" in request.form)


@pages.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    if visit := session.get("visit"):
        context().visits.end(visit)
    session.clear()
    return redirect(url_for("overview.page"), 303)


def _ask_for_token(*, then: str, follows_a_change: bool) -> ResponseReturnValue:
    return render_template("sign_in.html", then=then, unmade=UNMADE if follows_a_change else ""), 401


def _sign_in(token: str, *, then: str, follows_a_change: bool = False) -> ResponseReturnValue:
    if not hmac.compare_digest(_as_bytes(token.strip()), _as_bytes(context().settings.token)):
        log.warning("Refused a wrong token from %s", request.remote_addr)
        drafts.show(drafts.Draft(mistakes={"token": "That is not this console's token."}))
        return _ask_for_token(then=then, follows_a_change=follows_a_change)
    try:
        goes_on = _is_signed_in()  # so that signing out ends the copies of the earlier cookie too
    except RedisError:
        goes_on = False
    if not goes_on:
        session["visit"] = secrets.token_urlsafe(12)
        context().visits.begin(session["visit"])
    session.permanent = True
    if follows_a_change:
        flash(f"{UNMADE} Make it again if you still want it.", "mistake")
    return redirect(then, 303)


def _is_signed_in() -> bool:
    if (visit := session.get("visit")) and context().visits.has_ended(visit):
        session.clear()
    return "visit" in session


def _this_page() -> str:
    if not request.endpoint:
        return url_for("overview.page")
    return local_page(f"{quote(request.script_root + request.path)}?{request.query_string.decode('latin-1')}")


def _as_bytes(token: str) -> bytes:
    return token.encode(errors="backslashreplace")


def _host() -> str | None:
    try:
        return urlsplit(f"//{request.headers.get('Host', '')}").hostname
    except ValueError:
        return None


def _is_our_host(settings: Settings) -> bool:
    """Another site can point its own name at our address, but can't make a browser send any of these."""
    host = _host() or ""
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return host in ("localhost", settings.public_url and settings.public_url.host)
    return True


def _is_our_origin(settings: Settings) -> bool:
    public = settings.public_url
    if public and request.origin == public.origin:
        return True
    return request.origin == f"http://{request.headers.get('Host')}" and not (
        public and _host() == public.host
    )
