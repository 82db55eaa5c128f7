"""Email over SMTP: one message and one connection for each recipient."""

import smtplib
import socket
import ssl
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace

from alerts.channels.connection import Deadline, verified_tls
from alerts.channels.interface import Delivery, DeliveryError
from alerts.channels.letter import compose, is_picture
from alerts.channels.settings import EmailSettings
from alerts.messages.wording import Wording


class EmailChannel:
    def __init__(self, settings: EmailSettings, wording: Wording) -> None:
        self._settings = settings
        self._wording = wording
        self._server = f"{settings.host}:{settings.smtp_port()}"

    def send(self, delivery: Delivery, now: float) -> None:
        letter = compose(delivery, self._settings.sender, self._wording, now)
        offered = False

        def hand_over(smtp: smtplib.SMTP) -> None:
            nonlocal offered
            offered = True
            smtp.sendmail(self._settings.sender_address(), delivery.recipient, letter)

        try:
            self._talk(hand_over)
        except DeliveryError:
            files = [attachment for attachment in delivery.attachments if not is_picture(attachment)]
            if not offered or len(files) == len(delivery.attachments):
                raise
            # A size limit, a content filter or a slow link must cost the plot, never the warning.
            self.send(replace(delivery, attachments=files), now)

    def check(self) -> None:
        self._talk(self._offer_recipients)
        self._wording.check()

    def _offer_recipients(self, smtp: smtplib.SMTP) -> None:
        sender = self._settings.sender_address()
        code, text = smtp.mail(sender)
        if code != 250:
            raise smtplib.SMTPSenderRefused(code, text, sender)
        replies = {address: smtp.rcpt(address) for address in self._settings.recipients()}
        if refused := {address: reply for address, reply in replies.items() if reply[0] not in (250, 251)}:
            raise smtplib.SMTPRecipientsRefused(refused)

    def _talk(self, business: Callable[[smtplib.SMTP], object]) -> None:
        deadline = Deadline(self._settings.timeout, self._server)

        def exchange() -> None:
            with closing(_Session(self._settings, deadline)) as smtp:
                smtp.introduce()
                business(smtp)
                # The server has the message now. Waiting for its goodbye could only cause a duplicate.
                with suppress(OSError):
                    smtp.putcmd("QUIT")

        try:
            deadline.run(exchange)
        except (OSError, UnicodeError) as error:  # smtplib's and ssl's errors are OSErrors
            raise DeliveryError(
                f"{self._server} {_cause(error)}", permanent=_is_about_the_message(error)
            ) from None


class _Session(smtplib.SMTP):
    def __init__(self, settings: EmailSettings, deadline: Deadline) -> None:
        self._settings = settings
        self._deadline = deadline
        # Given no name, smtplib looks ours up, which can hang at a site without DNS.
        super().__init__(settings.host, settings.smtp_port(), "localhost", settings.timeout)

    def _get_socket(self, host: str, port: int, timeout: float) -> socket.socket:
        connected = socket.create_connection((host, port), timeout)
        self._deadline.watch(connected)
        if self._settings.security == "tls":
            with connected:
                return verified_tls(self._settings.ca_file).wrap_socket(connected, server_hostname=host)
        return connected

    def introduce(self) -> None:
        """Greet the server, start TLS and log in. A server that offers no TLS is refused."""
        assert self.sock is not None
        address = self.sock.getsockname()[0]
        self.local_hostname = f"[IPv6:{address}]" if ":" in address else f"[{address}]"
        if self._settings.security == "starttls":
            self.starttls(context=verified_tls(self._settings.ca_file))
        self.ehlo_or_helo_if_needed()
        if self._settings.username is not None and self._settings.password is not None:
            self.login(self._settings.username, self._settings.password.get_secret_value())


def _is_about_the_message(error: Exception) -> bool:
    """A refused login, sender or recipient would meet the next message too, and can be mended."""
    if isinstance(error, smtplib.SMTPSenderRefused):
        return error.smtp_code == 552  # the size is declared along with the sender
    return isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= 500


def _cause(error: Exception) -> str:
    match error:
        case smtplib.SMTPAuthenticationError():  # its text may repeat what we sent
            return f"refused the username and password ({error.smtp_code})"
        case smtplib.SMTPRecipientsRefused():
            refusals = (f"{address} ({_reply(*reply)})" for address, reply in error.recipients.items())
            return f"refused {', '.join(refusals)}"
        case smtplib.SMTPResponseException():
            return f"answered {_reply(error.smtp_code, error.smtp_error)}"
        case smtplib.SMTPNotSupportedError() if "STARTTLS" in str(error):
            return 'does not offer STARTTLS: set security = "tls", or "none" for a local relay with no login'
        case smtplib.SMTPNotSupportedError():
            return "does not offer a login: leave out username and password, or see port and security"
        case ssl.SSLCertVerificationError():
            return f"has a certificate that is not trusted ({error.verify_message}): see host and ca_file"
        case ssl.SSLError():
            return f"did not complete TLS ({error.reason}): see port and security"
    return f"cannot be reached: {error}"


def _reply(code: int, text: bytes | str) -> str:
    words = text.decode(errors="replace") if isinstance(text, bytes) else text
    return f"{code} {' '.join(words.split())[:200]}"
