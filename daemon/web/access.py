"""Who is asking: a program with a token, or a person who has signed in with one."""

import hmac
from dataclasses import dataclass
from hashlib import sha256

from daemon.config.http import Http
from models.durations import DAY

SESSION_LIFE = 30 * DAY


@dataclass(frozen=True)
class Caller:
    may_act: bool
    name: str | None = None
    """As given at sign-in. A program names somebody with each action."""


class Keys:
    """A session is signed with the token that opened it, so it outlives a restart but not that token."""

    def __init__(self, http: Http) -> None:
        self._tokens = {
            may_act: token.get_secret_value()
            for may_act, token in ((True, http.token), (False, http.read_token))
            if token
        }
        # Browsers share a host's cookies among its ports, where another crestwatch may listen.
        self.cookie = f"crestwatch-{http.address[1]}"

    def holder_of(self, offered: str) -> Caller | None:
        return next(
            (Caller(may_act) for may_act, token in self._tokens.items() if _same(offered, token)), None
        )

    def appear_in(self, text: str) -> bool:
        return any(token in text for token in self._tokens.values())

    def open_session(self, caller: Caller, name: str, now: float) -> str:
        claim = f"{name.encode().hex()}.{now + SESSION_LIFE:.0f}"
        return f"{claim}.{_signature(self._tokens[caller.may_act], claim)}"

    def person_of(self, session: str, now: float) -> Caller | None:
        claim, _, signature = session.rpartition(".")
        for may_act, token in self._tokens.items():
            if _same(signature, _signature(token, claim)):
                name, until = claim.split(".")
                return Caller(may_act, bytes.fromhex(name).decode()) if now < int(until) else None
        return None


def _signature(token: str, claim: str) -> str:
    return hmac.new(token.encode(), f"session {claim}".encode(), sha256).hexdigest()


def _same(offered: str, secret: str) -> bool:
    """Digests are compared, so that the time taken tells nothing of the length either."""
    return hmac.compare_digest(sha256(offered.encode()).digest(), sha256(secret.encode()).digest())
