"""The `dam` key of an instrument."""

from pydantic import field_validator

from alerts.settings import Duration, Settings
from models.durations import DAY, YEAR


class DamSettings(Settings):
    false_alarm_every: Duration = 10 * YEAR
    """A sound instrument turns yellow about this often, or less. A shorter span notices smaller changes."""

    @field_validator("false_alarm_every")
    @classmethod
    def _is_rare(cls, span: float) -> float:
        if span < 30 * DAY:
            raise ValueError('must be at least "30d"')
        return span
