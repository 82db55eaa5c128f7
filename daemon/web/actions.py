"""The routes that change something, and signing in. The guard has already checked the credential."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from alerts.incidents import people
from alerts.incidents.incident import Change, Incident
from alerts.levels import Level
from alerts.settings import AlarmName
from daemon.answers import answer
from daemon.errors import UserError
from daemon.store.references import accept, references_of
from daemon.web.access import SESSION_LIFE, Keys
from daemon.web.documents.incidents import IncidentBrief, brief_of, find_incident
from daemon.web.documents.site import ModelBrief, model_brief
from daemon.web.served import Daemon, Served
from models.durations import parse_duration

router = APIRouter(tags=["act"])
sessions = APIRouter(tags=["session"])

Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80, pattern=r"^\P{Cc}*$")
]
Note = Annotated[str, StringConstraints(strip_whitespace=True, max_length=4000, pattern=r"^[^\x00]*$")]


class Action(BaseModel):
    model_config = ConfigDict(extra="forbid")
    who: Name | None = Field(None, description="Required with a bearer token. A session has its own name.")
    note: Note = ""


class Answer(Action):
    seen_level: AlarmName | None = Field(None, description="Refuse if the incident has risen above this.")


class Shelving(Answer):
    span: str = Field(max_length=40, examples=["8h", "3d"])


class Acceptance(Action):
    name: str = Field(description="The instrument.")
    reference: int


class SignIn(BaseModel):
    name: Name
    token: Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)]


@dataclass(frozen=True)
class Session:
    name: str
    may_act: bool


@router.post("/incidents/{number}/acknowledge")
def acknowledge(daemon: Served, request: Request, number: int, body: Answer) -> IncidentBrief:
    """Reminders stop until its level rises."""
    who = _who(request, body)
    return _answer(daemon, number, body, lambda incident: people.acknowledge(incident, who, body.note))


@router.post("/incidents/{number}/comment")
def comment(daemon: Served, request: Request, number: int, body: Answer) -> IncidentBrief:
    """Add `note` to its timeline."""
    who = _who(request, body)
    return _answer(daemon, number, body, lambda incident: people.comment(incident, who, body.note))


@router.post("/incidents/{number}/shelve")
def shelve(daemon: Served, request: Request, number: int, body: Shelving) -> IncidentBrief:
    """Keep it quiet for `span`. A higher level or a new rule still notifies."""
    who = _who(request, body)
    try:
        until = daemon.clock() + parse_duration(body.span)
    except ValueError as error:
        raise UserError(f"span: {error}") from None
    return _answer(daemon, number, body, lambda incident: people.shelve(incident, until, who, body.note))


@router.post("/incidents/{number}/close")
def close(daemon: Served, request: Request, number: int, body: Answer) -> IncidentBrief:
    """End it. A new reading that is still in breach opens another."""
    who, now = _who(request, body), daemon.clock()
    return _answer(daemon, number, body, lambda incident: people.close(incident, who, body.note, now))


@router.post("/references/accept")
def accept_reference(daemon: Served, request: Request, body: Acceptance) -> ModelBrief:
    """Put a proposed reference in force, or accept the first one with its finding. `note` says why."""
    who = _who(request, body)
    with daemon.store.write() as connection:
        daemon.instrument(connection, body.name)
        standings = {model.id: model.standing for model in references_of(connection, body.name)}
        if standings.get(body.reference) in ("declined", "retired"):
            raise HTTPException(409, f"reference {body.reference} has been superseded: compare again")
        accept(connection, body.name, who, body.note, daemon.clock(), body.reference)
        return model_brief(next(m for m in references_of(connection, body.name) if m.id == body.reference))


@sessions.post("/session")
def sign_in(daemon: Served, request: Request, response: Response, body: SignIn) -> Session:
    """Exchange a token for a cookie that carries a person's name."""
    keys: Keys = request.app.state.keys
    caller = keys.holder_of(body.token)
    if caller is None:
        raise HTTPException(401, "that is not this site's token", {"WWW-Authenticate": "Bearer"})
    _keep_tokens_out(request, body.name)
    over_tls = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:")
    session = keys.open_session(caller, body.name, daemon.clock())
    # Lax, so that a notice's link opens signed in.
    response.set_cookie(
        keys.cookie, session, int(SESSION_LIFE), secure=over_tls, httponly=True, samesite="lax"
    )
    return Session(body.name, caller.may_act)


@sessions.delete("/session", status_code=204)
def sign_out(request: Request, response: Response) -> None:
    response.delete_cookie(request.app.state.keys.cookie)


def _who(request: Request, action: Action) -> str:
    who: str | None = request.state.caller.name or action.who
    if not who:
        raise UserError("who: name the person, as it goes on the record")
    _keep_tokens_out(request, f"{who} {action.note}")
    return who


def _keep_tokens_out(request: Request, text: str) -> None:
    """A token pasted into the wrong box would stay on the record, for every reader to see."""
    if request.app.state.keys.appear_in(text):
        raise UserError("a name or a note must not hold a token")


def _answer(daemon: Daemon, number: int, body: Answer, act: Callable[[Incident], Change]) -> IncidentBrief:
    def act_on_what_was_seen(incident: Incident) -> Change:
        change = act(incident)
        # Acknowledging a yellow must not silence the red that it became a moment before.
        if body.seen_level and incident.level > Level.named(body.seen_level) and change.type != "commented":
            raise HTTPException(409, f"incident {number} has just risen to {incident.level}: look again")
        return change

    now = daemon.clock()
    find_incident(daemon, number)
    after = answer(daemon.store, daemon.config, number, act_on_what_was_seen, now)
    return brief_of(after, daemon.config.site.timezone, now)
