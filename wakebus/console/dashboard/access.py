"""Who may see and do what. The manual's word for the password is "the dashboard's token"."""

import re
import secrets
import time
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil
from starlette.requests import Request
from starlette.responses import Response

from wakebus.base.processes import marked_processes
from wakebus.home.location import Location
from wakebus.home.paths import short_hash, write_private
from wakebus.home.session_notes import notes_of

_PASSWORD_FILE = "dashboard-token"
_COOKIE_SECONDS = 400 * 86400  # the most that browsers allow
_RECHECK_SECONDS = 30
# Any port will do, as with an SSH tunnel.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?")
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


class Visitor(NamedTuple):
    password: str | None  # if it gave the right one
    is_local: bool  # not through a proxy, so it may see states without the password
    has_wrong_password: bool

    @property
    def is_signed_in(self) -> bool:
        return self.password is not None


class Access:
    def __init__(self, location: Location, public_url: str | None) -> None:
        self.location = location
        self.public_url = public_url
        self._public_host = urlsplit(public_url).hostname if public_url else None
        # Browsers share cookies between ports, so each bus needs a name of its own.
        self._cookie = f"wakebus-{short_hash(location.home.path)}"

    @property
    def password(self) -> str:
        """Read each time, so that a rotation reaches every dashboard that is running."""
        path = self.location.home.path / _PASSWORD_FILE
        with suppress(FileNotFoundError):
            if saved := path.read_text().strip():
                return saved
        return self.rotate()

    def rotate(self) -> str:
        password = secrets.token_urlsafe(24)
        write_private(self.location.home.path / _PASSWORD_FILE, password)
        return password

    def link(self, origin: str) -> str:
        return f"{origin}/?token={self.password}"

    def accepts_host(self, request: Request) -> bool:
        """Another site can point a name of its own at 127.0.0.1."""
        return bool(_LOOPBACK.fullmatch(_host(request))) or self._is_public_host(request)

    def _is_public_host(self, request: Request) -> bool:
        return re.sub(r":[0-9]+$|[][]", "", _host(request)) == self._public_host

    def is_from_own_page(self, request: Request) -> bool:
        """No other site can post JSON without asking first, and we never agree to that."""
        own = (None, self.public_url, f"http://{_host(request)}")
        return (
            request.headers.get("content-type", "").partition(";")[0] == "application/json"
            and request.headers.get("origin") in own
            and request.headers.get("sec-fetch-site") in (None, "same-origin")
        )

    def visitor(self, request: Request) -> Visitor:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        given = [
            request.cookies.get(self._cookie, ""),
            # The sign-in form also takes the whole link.
            request.query_params.get("token", "").rpartition("token=")[2].strip(),
            bearer if scheme.lower() == "bearer" else "",
        ]
        password = self.password
        matches = any(
            secrets.compare_digest(it.encode(errors="replace"), password.encode()) for it in given
        )
        is_proxied = any(name in request.headers for name in _PROXY_HEADERS)
        is_local = bool(_LOOPBACK.fullmatch(_host(request))) and not is_proxied
        return Visitor(password if matches else None, is_local, any(given) and not matches)

    def remember(self, request: Request, response: Response, password: str) -> None:
        """Takes the password that was given, since it may have been rotated meanwhile."""
        is_https = str(self.public_url).startswith("https:") and self._is_public_host(request)
        response.set_cookie(
            self._cookie,
            password,
            max_age=_COOKIE_SECONDS,
            secure=is_https,
            httponly=True,
            samesite="lax",  # With strict, a link in a notification would arrive signed out.
        )

    def is_from_session(self, request: Request) -> bool:
        """An agent runs as the same user, so it can read the password's file."""
        if not request.client:
            return True
        # The search is slow, so a connection that only reads is searched for now and then.
        now = time.monotonic()
        period = now if request.method == "POST" else now // _RECHECK_SECONDS
        return _session_holds(self.location, tuple(request.client), period)


def _host(request: Request) -> str:
    return request.headers.get("host", "").lower()


@lru_cache(maxsize=64)
def _session_holds(location: Location, address: tuple[object, ...], period: float) -> bool:
    processes = {process for process, _ in marked_processes()}
    for note in notes_of(location.config_path):
        if note.process.is_alive():
            with suppress(psutil.Error):
                leader = psutil.Process(note.pid)
                processes.update([leader, *leader.children(recursive=True)])
    for process in processes:
        with suppress(psutil.Error):
            for it in process.net_connections("tcp"):
                if it.laddr and (it.laddr.ip.removeprefix("::ffff:"), it.laddr.port) == address:
                    return True
    return False
