"""The rules `velocity`, `acceleration` and `failure`.

Each condition has a strength at each reading: above 1 it is raised, and well under 1 it ends.
"""

import math

import numpy as np

from alerts.levels import Level
from alerts.rules.slope.explanations import Explanations
from alerts.rules.slope.settings import TangentAngles
from alerts.rules.verdict import Judgement, Levels, Verdict, latest, unknown_levels
from models.durations import DAY
from models.record import Bools, Floats, Indices
from models.slope.inverse_velocity import onset, trend
from models.slope.track import LONGEST_WINDOW, SPIKE_CONTEXT, Track
from models.slope.velocity import Motion, beyond_daily_cycle, measure_motion, undiminished

CLEARS_BELOW, CLEARS_AFTER, CLEARS_WITHIN = 0.5, 3, 14 * DAY
"""A condition ends once its strength has been under the first for so many readings, or for so long."""
LONGEST_HOLD = 48
"""It also ends this many readings after it was last raised, which keeps the rules' memory bounded."""
MEMORY = SPIKE_CONTEXT + LONGEST_WINDOW + LONGEST_HOLD + CLEARS_AFTER
LONGEST_WAIT = 2.5 * DAY
"""A modest jump waits for the next reading to confirm it, unless readings are further apart than this."""
MOST_AT_ONCE = 1024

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
    count, shape = len(track.readings), track.readings.times.shape
    levels = dict(zip(RULES, unknown_levels((len(RULES), *shape)), strict=True))
    measures = dict(zip(MEASURES, np.full((len(MEASURES), *shape), np.nan), strict=True))
    for start in range(max(first, 1), count, MOST_AT_ONCE):
        asked = slice(start, min(start + MOST_AT_ONCE, count))
        at = np.arange(max(start - LONGEST_HOLD - CLEARS_AFTER, 1), asked.stop)
        lead_in = start - int(at[0])
        found_levels, found_measures = _judge_stretch(track, angles, at, lead_in)
        for rule, found in zip(RULES, found_levels, strict=True):
            levels[rule][..., asked] = found[..., lead_in:]
        for name, figures in found_measures.items():
            measures[name][..., asked] = figures[..., lead_in:]
    say = Explanations(track, angles, levels, measures, unit)
    explanations = zip(RULES, (say.velocity, say.acceleration, say.failure), strict=True)
    return Judgement([Verdict(rule, levels[rule], explain) for rule, explain in explanations], measures)


def _judge_stretch(
    track: Track, angles: TangentAngles, at: Indices, lead_in: int
) -> tuple[Levels, dict[str, Floats]]:
    """The first `lead_in` readings are there only for the hysteresis."""
    motion = measure_motion(track, at)
    ratios = motion.ratios.max(axis=0)
    yellow, orange, red = (math.tan(math.radians(a)) for a in (angles.yellow, angles.orange, angles.red))
    measures = _speed_measures(motion, ratios)
    levels = np.zeros((len(RULES), *ratios.shape), np.int8)
    # The first reading of a failure looks like a spike, so a jump is told, but only for that reading.
    is_slow_paced = motion.latest.spans[0] > LONGEST_WAIT
    told_from = np.array([np.where(is_slow_paced, yellow, ratio) for ratio in (orange, 2 * yellow)])
    stirs = ((ratios > yellow) | (motion.jumps > told_from).any(axis=0)).any(axis=-1)
    if stirs.ndim or not stirs:
        levels[0, stirs] = Level.YELLOW.value  # which has one in a stack judged alone
        return levels, measures
    acyclic = beyond_daily_cycle(track, motion, at)
    levels[0, (np.minimum(motion.jumps, acyclic[:2]) > told_from).any(axis=0)] = Level.YELLOW.value

    rise, now = trend(track, motion, at), track.readings.times[at]
    fresh = (motion.ratios * undiminished(motion)).max(axis=0) > yellow
    net = np.minimum(motion.ratios, acyclic[2:]).max(axis=0)
    moving = _raised_only_if(fresh & (net > yellow), ratios / yellow)
    gaining, sustained = np.minimum(moving, rise.gaining), np.minimum(moving, rise.sustained)
    racing = _raised_only_if(fresh & (net > orange), ratios / orange)
    running_away = _raised_only_if((sustained > 1) & (net > red), np.minimum(ratios / red, rise.gaining))
    # Just after a step, the short windows cannot show that a fast slope has slowed.
    is_orange, is_red, is_gaining, is_sustained = _lasting(
        np.array([racing, running_away, gaining, sustained]), now, blind=motion.stepped[3]
    )
    is_yellow = _lasting(moving, now) | is_gaining | is_sustained
    level = np.select([is_red, is_orange, is_yellow], [Level.RED, Level.ORANGE, Level.YELLOW], Level.NORMAL)

    # While a condition is only being held, what was found when it was last raised stands.
    found = latest(sustained > 1)
    has_window = (is_sustained | is_red) & (rise.latest[found] > now)
    measures["failure_earliest"] = np.where(has_window, np.maximum(rise.earliest[found], now), np.nan)
    measures["failure_latest"] = np.where(has_window, rise.latest[found], np.nan)
    accelerating, found = is_gaining | is_sustained | is_red, latest(gaining > 1)
    measures["onset"] = np.full(len(at), np.nan)
    for column in accelerating[lead_in:].nonzero()[0] + lead_in:
        measures["onset"][column] = onset(track, motion, at[found[column]], found[column])

    levels[:] = np.maximum(levels[0], level), Level.YELLOW.value * accelerating, level * has_window
    return levels, measures


def _speed_measures(motion: Motion, ratios: Floats) -> dict[str, Floats]:
    velocity = motion.velocity * DAY
    return {
        "velocity": velocity,
        "acceleration": motion.acceleration * DAY**2,
        "tangent_angle": np.degrees(np.arctan(ratios)),
        "inverse_velocity": 1 / np.where(ratios > 1, np.abs(velocity), np.nan),
    }


def _raised_only_if(met: Bools, strengths: Floats) -> Floats:
    """Where it is not met, a strength can keep a condition but not raise it."""
    return np.where(met, strengths, np.minimum(strengths, 1))


def _lasting(strengths: Floats, times: Floats, blind: Bools | bool = False) -> Bools:
    """Hysteresis along each row. Nothing ends at a `blind` reading, short of the longest hold."""
    position = np.arange(strengths.shape[-1])
    raised = latest(strengths > 1)
    kept = latest((strengths > CLEARS_BELOW) | blind)
    cleared = latest((position - kept >= CLEARS_AFTER) | (times - times[kept] >= CLEARS_WITHIN))
    return (raised > cleared) & (position - raised <= LONGEST_HOLD)
