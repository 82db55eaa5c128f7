"""An incident, and a change to one."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from alerts.findings import Finding
from alerts.levels import Level
from alerts.settings import Category

Topic = Literal["readings", "group", "condition"]
"""What drives an incident: one instrument's readings, its group's incidents, or a standing condition."""
ChangeType = Literal[
    "opened", "escalated", "updated", "reminder", "resolved", "acknowledged", "commented", "shelved"
]


@dataclass(frozen=True)
class Incident:
    category: Category
    topic: Topic
    subject: str
    level: Level
    since: float
    """When the trouble began, by the readings' own times."""
    members: dict[str, tuple[Finding, ...]]
    """What stands against each instrument, load or source that it covers."""
    raised_at: float
    """When it opened or last rose, by our clock."""
    told_at: float
    group: str | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    """The reading that last changed or confirmed it, with what was expected and the model and limits."""
    counted_through: float = -1e18
    """The newest reading that has counted towards confirming or clearing it."""
    confirmed: bool = False
    calm: int = 0
    """Readings in a row below its level."""
    latched: bool = False
    """Red twice in a row, so that only a person can end it."""
    gauge_lost: bool = False
    raised_for_loss: bool = False
    """So that a gauge that comes and goes raises the level only once."""
    unanswered_rises: dict[Level, float] = field(default_factory=dict)
    """When it first reached each level, since anybody last answered it."""
    acknowledged: bool = False
    shelved_until: float | None = None
    closed: float | None = None
    lingering: bool = False
    """Closed by a person while its condition still stood. It keeps the condition from opening another."""
    id: int | None = None

    @property
    def findings(self) -> list[Finding]:
        return sorted((f for found in self.members.values() for f in found), key=lambda f: -f.level)

    @property
    def rules(self) -> list[str]:
        return list(dict.fromkeys(finding.rule for finding in self.findings))

    def is_shelved(self, now: float) -> bool:
        return self.shelved_until is not None and now < self.shelved_until

    def raised_to(self, level: Level, now: float) -> "Incident":
        """A higher level is news to everyone, whatever they had said of the lower one."""
        answered = self.acknowledged or self.is_shelved(now)
        earlier = {} if answered else self.unanswered_rises or {self.level: self.raised_at}
        raised = replace(self, level=level, raised_at=now, unanswered_rises={level: now} | earlier)
        return replace(raised, told_at=now, acknowledged=False, shelved_until=None)

    def unanswered_since(self, level: Level) -> float:
        """When it reached at least this level. Rising further, or falling and rising, restarts no wait."""
        rises = (time for reached, time in self.unanswered_rises.items() if reached >= level)
        return min(rises, default=self.raised_at)


@dataclass(frozen=True)
class Change:
    """One line in an incident's timeline, and unless it is quiet, a notice."""

    type: ChangeType
    incident: Incident
    """As it stands after the change."""
    previous_level: Level = Level.NORMAL
    cause: str = ""
    note: str = ""
    late: bool = False
    quiet: bool = False
    who: str = ""

    def noting(self, cause: str, note: str) -> "Change":
        return replace(self, cause=self.cause or cause, note=f"{self.note} {note}".strip())
