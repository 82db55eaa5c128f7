"""A slope's levels in words."""

import math
from dataclasses import dataclass

import numpy as np

from alerts.findings import Finding, amount
from alerts.levels import Level
from alerts.rules.slope.settings import TangentAngles
from alerts.rules.verdict import Levels
from models.durations import DAY, say_duration
from models.record import Floats
from models.slope.track import Track
from models.slope.velocity import measure_motion


@dataclass(frozen=True, eq=False)
class Explanations:
    """Each method explains the rule of its name, at the index of a reading."""

    track: Track
    angles: TangentAngles
    levels: dict[str, Levels]
    measures: dict[str, Floats]
    unit: str

    def velocity(self, index: int) -> Finding:
        level, facts = Level(self.levels["velocity"][index]), self._facts(index)
        threshold = getattr(self.angles, str(level))
        above = facts["tangent_angle"] > threshold
        motion = measure_motion(self.track, np.array([index]))
        if level == Level.YELLOW and not above and motion.jumps.max() > 1:
            moves, spans = motion.latest.moves[:2, 0], motion.latest.spans[:2, 0]
            row = int(abs(moves[1]) > 1.25 * abs(moves[0]))
            text = f"It jumped {self._say(moves[row])} in {say_duration(spans[row])}, unconfirmed so far."
            return Finding("velocity", level, text, facts | {"jump": float(moves[row])})
        text = (
            f"It is moving at {self._say(facts['velocity'])} a day against a usual "
            f"{self._say(facts['usual_rate'])} a day: "
            f"a tangent angle of {facts['tangent_angle']:.1f} degrees, "
            f"{'above' if above else 'after lately passing'} the {level} threshold of {threshold:g}."
        )
        return Finding("velocity", level, text, facts | {"threshold": threshold})

    def acceleration(self, index: int) -> Finding:
        facts = self._facts(index)
        since = say_duration(self.track.readings.times[index] - facts["onset"])
        text = f"It has been speeding up for about {since}, to {self._say(facts['velocity'])} a day."
        return Finding("acceleration", Level(self.levels["acceleration"][index]), text, facts)

    def failure(self, index: int) -> Finding:
        facts, now = self._facts(index), self.track.readings.times[index]
        earliest, latest = (say_duration(facts[end] - now) for end in ("failure_earliest", "failure_latest"))
        text = f"If this goes on, inverse velocity reaches zero {earliest} to {latest} after this reading."
        return Finding("failure", Level(self.levels["failure"][index]), text, facts)

    def _say(self, figure: float) -> str:
        return amount(float(f"{figure:.3g}"), self.unit)

    def _facts(self, index: int) -> dict[str, float]:
        figures = {name: float(values[index]) for name, values in self.measures.items()}
        figures["usual_rate"] = self.track.creep.rate * DAY
        return {name: figure for name, figure in figures.items() if math.isfinite(figure)}
