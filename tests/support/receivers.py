"""Real receivers on loopback: an HTTP server and an SMTP server."""

import asyncio
import email
import email.policy
import json
import socket
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from alerts.channels.catalogue import open_channel
from alerts.channels.settings import AnyChannelSettings
from alerts.settings import Settings


class _Config(Settings):
    channel: AnyChannelSettings


def channel_settings(**keys):
    return _Config(channel={"name": "duty", **keys}).channel


def channel_from(templates=None, **keys):
    return open_channel(channel_settings(**keys), templates)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@dataclass
class Request:
    method: str
    path: str
    headers: dict  # names in lower case
    raw: bytes
    status: int  # what it was answered

    @property
    def body(self):
        return json.loads(self.raw)


class WebhookReceiver:
    """`requests` holds every POST, refused or not; `probes` holds the requests of other methods."""

    def __init__(self, tls=None):
        self.requests = []
        self.probes = []
        self.status = 200
        self.reply = b""
        self.reply_headers = {}
        self.trickle = False  # answer a byte at a time, without end
        self.hung_up = threading.Event()  # the client left a trickled answer
        self.port = 0
        self._tls = tls
        self._server = None
        self.start()

    @property
    def url(self):
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}/hook"

    @property
    def notices(self):
        """The bodies that were accepted."""
        return [request.body for request in self.requests if 200 <= request.status < 300]

    def start(self):
        self._stopped = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self._server.receiver = self
        self.port = self._server.server_port
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        if self._server:
            self._stopped.set()
            self._server.shutdown()
            self._server.server_close()
            self._server = None


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        receiver = self.server.receiver
        length = int(self.headers.get("content-length", 0))
        raw = self.rfile.read(length)
        if len(raw) < length:  # the sender was killed
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, raw, receiver.status)
        (receiver.requests if self.command == "POST" else receiver.probes).append(request)
        with suppress(OSError):
            if receiver.trickle:
                self.trickle(receiver)
                return
            self.send_response(request.status)
            for name, value in {"content-length": len(receiver.reply), **receiver.reply_headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(receiver.reply)

    do_POST = do_GET = do_OPTIONS = answer

    def trickle(self, receiver):
        try:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nx-slow: ")
            while not receiver._stopped.wait(0.02):
                self.wfile.write(b"z")
        except OSError:
            receiver.hung_up.set()

    def log_message(self, *_):
        pass


class Authority:
    """A certificate authority of our own, and a server context that it vouches for."""

    def __init__(self, folder):
        self._authority = trustme.CA()
        self.ca_file = folder / "authority.pem"
        self._authority.cert_pem.write_to_path(self.ca_file)

    def server_context(self, host="127.0.0.1"):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._authority.issue_cert(host).configure_cert(context)
        return context


class SmtpServer:
    """`messages` holds what was accepted, parsed; `recipients` holds the envelope recipient of each."""

    username = "crestwatch"
    password = "correct-horse-battery"

    def __init__(self, authority, security="starttls", certified_host="127.0.0.1", size_limit=2**25):
        self.messages = []
        self.recipients = []
        self.logins = []
        self.refused = set()  # addresses that get 550
        self.stall = False  # take a message's text and give no answer until this is unset
        self.data_reply = "250 OK"
        self.port = free_port()
        self._authority = authority
        self._security = security
        self._options = {"data_size_limit": size_limit, "authenticator": self._authenticate}
        context = authority.server_context(certified_host)
        if security == "starttls":
            self._options |= {"tls_context": context, "require_starttls": True, "auth_required": True}
        else:  # aiosmtpd counts only STARTTLS as TLS
            self._options |= {
                "auth_require_tls": False,
                "ssl_context": context if security == "tls" else None,
            }
        self._controller = None
        self.start()

    def config(self, **changes):
        """The keys of a [[channels]] table that reaches this server."""
        keys = {
            "name": "mail",
            "kind": "email",
            "host": "127.0.0.1",
            "port": self.port,
            "security": self._security,
            "from": "crestwatch@example.org",
            "to": ["duty@example.org"],
        }
        if self._security != "none":
            ca_file = str(self._authority.ca_file)
            keys |= {"ca_file": ca_file, "username": self.username, "password": self.password}
        return keys | changes

    def toml(self, **changes):
        """The same, as text for a config file."""
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in self.config(**changes).items()]
        return "[[channels]]\n" + "".join(lines)

    def start(self):
        self._controller = Controller(
            self, hostname="127.0.0.1", port=self.port, server_hostname="mail.example.org", **self._options
        )
        self._controller.start()

    def stop(self):
        if self._controller:
            self._controller.stop()
            self._controller = None

    def _authenticate(self, server, session, envelope, mechanism, login):
        self.logins.append(login.login.decode())
        right = (login.login.decode(), login.password.decode()) == (self.username, self.password)
        return AuthResult(success=right, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return "550 5.1.1 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.stall:
            while self.stall:
                await asyncio.sleep(0.02)
            return "451 4.3.0 Try again"
        if self.data_reply.startswith("250"):
            self.recipients.extend(envelope.rcpt_tos)
            self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return self.data_reply


@pytest.fixture
def webhook_receiver():
    receiver = WebhookReceiver()
    yield receiver
    receiver.stop()


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def smtp_server(authority):
    server = SmtpServer(authority)
    yield server
    server.stop()
