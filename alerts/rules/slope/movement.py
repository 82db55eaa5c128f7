"""The rules `velocity`, `acceleration` and `failure`."""

import math
from dataclasses import dataclass

import numpy as np

from alerts.findings import Finding
from alerts.levels import Level
from alerts.rules.slope.settings import TangentAngles
from alerts.rules.verdict import Judgement, Levels, Verdict
from models.durations import DAY, say_duration
from models.record import Bools, Floats
from models.slope.creep import Indices
from models.slope.inverse_velocity import onset, trend
from models.slope.track import LONGEST_WINDOW, Track
from models.slope.velocity import measure_motion, undiminished

CLEARS_BELOW = 0.5
CLEARS_AFTER, CLEARS_WITHIN = 3, 14 * DAY
"""A level ends after this many readings, or this long, under `CLEARS_BELOW` of what raised it..."""
LONGEST_HOLD = 48
"""...or this many readings after it was last reached in full."""
LONGEST_WAIT = 2.5 * DAY
MOST_AT_ONCE = 1024
MEMORY = LONGEST_WINDOW + LONGEST_HOLD + CLEARS_AFTER

RULES = ("velocity", "acceleration", "failure")
MEASURES = (
    "velocity",
    "acceleration",
    "tangent_angle",
    "inverse_velocity",
    "onset",
    "failure_earliest",
    "failure_latest",
)


def judge_movement(track: Track, angles: TangentAngles, first: int, unit: str) -> Judgement:
    count = len(track.readings)
    levels = np.full((len(RULES), count), Level.UNKNOWN, dtype=np.int8)
    figures = np.full((len(MEASURES), count), np.nan)
    measures = dict(zip(MEASURES, figures, strict=True))
    for start in range(max(first, 1), count, MOST_AT_ONCE):
        _judge_stretch(track, angles, start, min(start + MOST_AT_ONCE, count), levels, measures)
    story = _Story(track, angles, measures, levels, f" {unit}" if unit else "")
    explanations = (story.velocity, story.acceleration, story.failure)
    return Judgement([Verdict(*parts) for parts in zip(RULES, levels, explanations, strict=True)], measures)


def _judge_stretch(
    track: Track, angles: TangentAngles, start: int, stop: int, levels: Levels, measures: dict[str, Floats]
) -> None:
    """Fill in the levels and measures of the readings from `start` up to `stop`."""
    at = np.arange(max(start - LONGEST_HOLD - CLEARS_AFTER, 1), stop)
    asked = slice(start - at[0], None)
    motion = measure_motion(track, at)
    yellow, orange, red = (math.tan(math.radians(a)) for a in (angles.yellow, angles.orange, angles.red))
    # Two changes may still be one step, so it takes a longer window to pass yellow.
    ratios, lasting_ratios = motion.ratios.max(axis=0), motion.ratios[2:].max(axis=0)
    speed = np.abs(motion.velocity[asked]) * DAY
    measures["velocity"][start:stop] = motion.velocity[asked] * DAY
    measures["acceleration"][start:stop] = motion.acceleration[asked] * DAY**2
    measures["tangent_angle"][start:stop] = np.degrees(np.arctan(ratios[asked]))
    np.divide(1, speed, out=measures["inverse_velocity"][start:stop], where=ratios[asked] > 1)

    levels[:, start:stop] = Level.NORMAL
    # The first reading of a failure looks like a spike, so a lone jump is told, but only for that reading.
    # A modest one can wait for the next reading, if that comes soon.
    told_from = np.where(motion.latest.spans[0] > LONGEST_WAIT, yellow, orange)
    levels[0, start:stop][(motion.jumps > told_from)[asked]] = Level.YELLOW
    if ratios.max() <= yellow:
        return

    rise, now = trend(track, motion, at), track.readings.times[at]
    fresh = (motion.ratios * undiminished(motion)).max(axis=0) > yellow
    moving = _raised_only_if(fresh, ratios / yellow)
    strengths = [
        moving,
        _raised_only_if(fresh, lasting_ratios / orange),
        np.minimum(moving, rise.gaining),
        np.minimum(moving, rise.sustained),
        _raised_only_if(fresh & (rise.sustained > 1), np.minimum(lasting_ratios / red, rise.gaining)),
    ]
    # Just after a step the short windows cannot show that the slope has slowed.
    blind = motion.stepped[3]
    fast, faster, gaining, sustained, running_away = _lasting(np.array(strengths), now, blind)
    level = np.select([running_away, faster, fast], [Level.RED, Level.ORANGE, Level.YELLOW], Level.NORMAL)
    gaining |= sustained | running_away

    # While a level is only being held, the last window that was found stands, until it has passed.
    found = _latest(strengths[3] > 1)
    expected = (sustained | running_away) & (rise.latest[found] > now)
    measures["failure_earliest"][start:stop] = np.where(
        expected, np.maximum(rise.earliest[found], now), np.nan
    )[asked]
    measures["failure_latest"][start:stop] = np.where(expected, rise.latest[found], np.nan)[asked]
    found = _latest(strengths[2] > 1)[asked]
    for row in gaining[asked].nonzero()[0]:
        measures["onset"][start + row] = onset(track, motion, at[found[row]], found[row])

    levels[0, start:stop] = np.maximum(levels[0, start:stop], level[asked])
    levels[1, start:stop] = Level.YELLOW * gaining[asked]
    levels[2, start:stop] = (level * expected)[asked]


def _raised_only_if(met: Bools, strengths: Floats) -> Floats:
    """Where the condition fails, a strength can keep a level but not raise it."""
    return np.where(met, strengths, np.minimum(strengths, 1))


def _lasting(strengths: Floats, times: Floats, blind: Bools) -> Bools:
    """Hysteresis along each row, with a bounded memory: on when a strength passes 1."""
    position = np.arange(strengths.shape[-1])
    raised = _latest(strengths > 1)
    kept = _latest((strengths > CLEARS_BELOW) | blind)
    cleared = _latest((position - kept >= CLEARS_AFTER) | (times - times[kept] >= CLEARS_WITHIN))
    return (raised > cleared) & (position - raised <= LONGEST_HOLD)


def _latest(met: Bools) -> Indices:
    """The position of the last true value so far along each row; -1 before the first."""
    return np.maximum.accumulate(np.where(met, np.arange(met.shape[-1]), -1), axis=-1)


@dataclass(frozen=True, eq=False)
class _Story:
    """Puts a level into words."""

    track: Track
    angles: TangentAngles
    measures: dict[str, Floats]
    levels: Levels
    unit: str

    def velocity(self, index: int) -> Finding:
        level, facts = Level(self.levels[0, index]), self._facts(index)
        threshold = getattr(self.angles, str(level), self.angles.yellow)
        motion = measure_motion(self.track, np.array([index]))
        if facts["tangent_angle"] <= threshold and level == Level.YELLOW and motion.jumps[0] > 1:
            jump, span = float(motion.latest.moves[0, 0]), motion.latest.spans[0, 0]
            text = f"It jumped {jump:.4g}{self.unit} in {say_duration(span)}, unconfirmed so far"
            return Finding("velocity", level, text, facts | {"jump": jump})
        relation = "above" if facts["tangent_angle"] > threshold else "after lately passing"
        text = (
            f"{self._say_rate(facts)} against a usual {facts['usual_rate']:.3g}: a tangent angle of "
            f"{facts['tangent_angle']:.1f} degrees, {relation} the {level} threshold of {threshold:g}"
        )
        return Finding("velocity", level, text, facts | {"threshold": threshold})

    def acceleration(self, index: int) -> Finding:
        facts = self._facts(index)
        since = say_duration(self.track.readings.times[index] - facts["onset"])
        text = f"{self._say_rate(facts)} and has been speeding up for about {since}"
        return Finding("acceleration", Level(self.levels[1, index]), text, facts)

    def failure(self, index: int) -> Finding:
        facts, now = self._facts(index), self.track.readings.times[index]
        earliest, latest = (say_duration(facts[end] - now) for end in ("failure_earliest", "failure_latest"))
        text = f"If this goes on, inverse velocity reaches zero {earliest} to {latest} after this reading"
        return Finding("failure", Level(self.levels[2, index]), text, facts)

    def _say_rate(self, facts: dict[str, float]) -> str:
        return f"It is moving at {facts['velocity']:.4g}{self.unit} a day"

    def _facts(self, index: int) -> dict[str, float]:
        figures = {name: float(values[index]) for name, values in self.measures.items()}
        figures["usual_rate"] = self.track.creep.rate * DAY
        return {name: figure for name, figure in figures.items() if math.isfinite(figure)}
