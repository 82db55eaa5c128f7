"""The checks that every request passes before any route sees it, so that no route can forget one."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from daemon.config.http import Http, is_loopback
from daemon.web.access import Caller, Keys

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
LARGEST_BODY = 65536
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")


class Guard:
    def __init__(self, http: Http, keys: Keys) -> None:
        self._http, self._keys, self._exposed = http, keys, http.exposed
        self._home = _place(http.link("/"))
        self._names = {"localhost", http.address[0], self._home[0]}

    def admit(self, request: Request, now: float) -> None:
        """Raises a refusal, or leaves `caller` and `may_read` in the request's state."""
        headers, path = request.headers, request.scope["path"]
        scheme, _, token = headers.get("authorization", "").partition(" ")
        program = self._keys.holder_of(token.strip()) if scheme.lower() == "bearer" else None
        host = _place(f"//{headers.get('host', '')}")[0]
        # Another site can point a name of its own at this address, but it has no token to send.
        known_host = bool(program) or host in self._names or _is_address(host)
        person = self._keys.person_of(request.cookies.get(self._keys.cookie, ""), now) if known_host else None
        local = not self._exposed and is_loopback(host) and not any(h in headers for h in _PROXY_HEADERS)
        request.state.caller = caller = program or person
        request.state.may_read = bool(caller) or local

        reading = request.method in ("GET", "HEAD")
        if reading and path == "/healthz":
            return
        if not known_host:
            raise HTTPException(421, "crestwatch does not answer to this host name: set it in http.url")
        self._refuse_other_sites(request, reading)
        if not reading:
            _check_body(request)
        if path == "/api/session" or (reading and path.startswith("/static/")):
            return
        if not reading:
            self._check_may_act(caller)
        elif not request.state.may_read:
            if not (self._http.token or self._http.read_token):
                raise HTTPException(403, "to read through a proxy, set http.url and http.token in the config")
            raise _unknown_caller()

    def _refuse_other_sites(self, request: Request, reading: bool) -> None:
        """They may link to a page, as webmail does, and no more. Another port is another site."""
        headers = request.headers
        if reading and headers.get("sec-fetch-dest", "document") == "document":
            return
        if "sec-fetch-site" in headers:
            own = headers["sec-fetch-site"] in ("same-origin", "none")
        else:  # browsers send that header only to localhost and over TLS
            places = self._home, _place(f"//{headers.get('host', '')}")
            own = "origin" not in headers or _place(headers["origin"]) in places
        if not own:
            raise HTTPException(403, "this request came from another site's page")

    def _check_may_act(self, caller: Caller | None) -> None:
        if self._http.token is None:
            raise HTTPException(403, "nothing can be changed from here until http.token is set in the config")
        if caller is None:
            raise _unknown_caller()
        if not caller.may_act:
            raise HTTPException(403, "this token may only read")


def _check_body(request: Request) -> None:
    headers = request.headers
    if "transfer-encoding" in headers:
        raise HTTPException(411, "send a Content-Length")
    if int(headers.get("content-length", 0)) > LARGEST_BODY:
        raise HTTPException(413, f"a request may hold {LARGEST_BODY} bytes at most")
    # A form on another site can post anything but JSON.
    kind = headers.get("content-type", "").partition(";")[0].strip().lower()
    if request.method == "POST" and kind != "application/json":
        raise HTTPException(415, "send Content-Type: application/json")


def _unknown_caller() -> HTTPException:
    return HTTPException(401, "sign in, or send Authorization: Bearer TOKEN", {"WWW-Authenticate": "Bearer"})


def _place(url: str) -> tuple[str, int | None]:
    try:
        parts = urlsplit(url)
        return parts.hostname or "", parts.port
    except ValueError:
        return "", None


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
