"""Markov states of a standardised series, and the rule for unlikely stays and moves and users' thresholds.

People count the states from 1 (lowest) to 4 (highest); arrays count from 0.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from alerts.findings import Finding
from alerts.levels import Level
from alerts.rules.states_settings import LONGEST_STAY, StateSettings, StateThreshold
from alerts.rules.verdict import Judgement, Verdict
from models.durations import DAY, YEAR
from models.markov import STATES, STEPS, MarkovChain
from models.record import Bools, Floats, Series
from models.storage import storable

MOVES = 6
"""The length of a run of moves."""
NARROWEST, WIDEST = 2.5, 4.0
"""Sigmas each way that the states span, so that neither a flat record nor a spike sets their width."""
RAREST_MOVE = 0.03
"""No move counts as less likely than this, so that the two moves of one spike do not make a run."""
STAY_MARGIN, RUN_MARGIN = 1.5, 2.0
"""Real residuals remember more than one step, so what is unlikely must also be well beyond all of history:
a stay this many times the longest, or a run this much more surprising."""
LINGER, FEWEST_LINGERING, MOST_LINGERING = 30 * DAY, 6, 200
"""Something unlikely keeps its level this long, within so many readings, so that it does not flap."""

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class _Path:
    """At each reading that has a score."""

    rows: Indices
    states: Indices
    stays: Indices
    surprises: Floats
    """Minus the log probability of the last `MOVES` moves; 0 if they touched no watched state."""
    next_probabilities: Floats


@dataclass(frozen=True, eq=False)
class _Condition:
    level: Level
    met: Bools
    say: Callable[[int], str]


@storable("state-baseline", version=2)
@dataclass(frozen=True, eq=False)
class StateBaseline:
    """How an instrument usually moves between states."""

    chain: MarkovChain
    pace: float
    linger: int
    watched: Bools
    """The states that are cause for alarm."""
    costs: Floats
    """Minus the log probability of each move."""
    stay_tails: Floats
    """(state, n): the chance that a reading is the nth of a stay; 1 where a stay is no cause for alarm."""
    run_surprises: Floats
    run_tails: Floats
    """The chance that a run of moves is at least as surprising as each of `run_surprises`."""

    @property
    def memory(self) -> int:
        return LONGEST_STAY + self.linger

    def judge(
        self, scores: Floats, settings: StateSettings, *, first: int = 0, every: float = 10 * YEAR
    ) -> Judgement:
        """The rule `state`, with the measures `state` and `state_next_1` to `state_next_4`.

        A NaN score is unknown, and ends no stay. "Unlikely" means that it happens once in `every`, or less.
        """
        start = max(first - self.memory, 0)
        path = self._follow(scores, np.isfinite(scores[start:]).nonzero()[0] + start, first - self.linger)
        conditions = self._unlikely(path, settings, every) + [_crossed(path, t) for t in settings.thresholds]
        reached = np.zeros(len(path.rows), dtype=np.int8)
        for condition in conditions:
            np.maximum(reached, condition.level.value, out=reached, where=condition.met)
        levels = np.full(len(scores), Level.UNKNOWN.value, dtype=np.int8)
        levels[path.rows] = reached
        levels[:first] = Level.UNKNOWN.value
        figures = np.full((1 + STATES, len(scores)), np.nan)
        figures[0, path.rows], figures[1:, path.rows] = path.states + 1, path.next_probabilities.T

        def explain(index: int) -> Finding:
            at = int(path.rows.searchsorted(index))
            worst = max((c for c in conditions if c.met[at]), key=lambda c: c.level)
            facts = {
                "state": int(path.states[at]) + 1,
                "readings": int(path.stays[at]),
                "next_probabilities": path.next_probabilities[at].round(3).tolist(),
                "direction": 1 if scores[index] >= 0 else -1,
            }
            return Finding("state", worst.level, f"{worst.say(at)}.", facts)

        names = ["state", *(f"state_next_{state + 1}" for state in range(STATES))]
        return Judgement([Verdict("state", levels, explain)], dict(zip(names, figures, strict=True)))

    def _follow(self, scores: Floats, rows: Indices, first: int) -> _Path:
        """The path from the reading `first` on. `rows` are the readings that have a score."""
        states = self.chain.states(scores[rows])
        at = np.arange(rows.searchsorted(first), len(rows))
        oldest = rows.searchsorted(rows[at] - LONGEST_STAY)
        entered = np.concatenate(([0], (states[1:] != states[:-1]).nonzero()[0] + 1))
        stays = at + 1 - np.maximum(entered[entered.searchsorted(at, "right") - 1], oldest)
        back = at[:, None] + np.arange(-MOVES, 1)
        remembered = back >= oldest[:, None]
        back = np.maximum(back, oldest[:, None])
        run = states[back]
        surprises = (self.costs[run[:, :-1], run[:, 1:]] * remembered[:, :-1]).sum(axis=1)
        surprises *= self.watched[run].any(axis=1)
        recent = np.where(remembered, scores[rows[back]], np.nan)[:, -STEPS:]
        return _Path(rows[at], states[at], stays, surprises, self.chain.next_probabilities(recent))

    def _unlikely(self, path: _Path, settings: StateSettings, every: float) -> list[_Condition]:
        chance = min(self.pace / every / 3, 0.01)  # shared by the two end states and the runs
        stayed = self.stay_tails[path.states, path.stays - 1] < chance
        unlikely = stayed | (self.run_tails[self.run_surprises.searchsorted(path.surprises)] < chance)
        if settings.unlikely == "off" or not unlikely.any():
            return []
        latest = np.maximum.accumulate(np.arange(len(unlikely)) * unlikely)

        def say(at: int) -> str:
            ago = path.rows[at] - path.rows[latest[at]]
            what = f"The last {MOVES} moves between states were an unlikely run"
            if stayed[latest[at]]:
                what = f"{_say_stay(path, latest[at])}, an unlikely stay"
            return f"{what} for this instrument" + (
                f" (as of {ago} reading{'s' * int(ago > 1)} ago)" if ago else ""
            )

        met = unlikely[latest] & (path.rows - path.rows[latest] <= self.linger)
        return [_Condition(Level.named(settings.unlikely), met, say)]


def fit_states(scores: Series, *, upper_only: bool = False) -> StateBaseline:
    """Learn from a sound period. With `upper_only`, as for a slope's rate, state 1 is no cause for alarm."""
    values = np.clip(scores.values, -WIDEST, WIDEST)
    chain = MarkovChain.fit(np.concatenate(([-NARROWEST, NARROWEST], values)))
    states, watched = chain.states(values), np.array([not upper_only, False, False, True])
    # One imagined visit to each state keeps what a short record never showed from being impossible.
    visits = np.bincount(states, minlength=STATES) + 1.0
    shares = visits / visits.sum()
    moves = (chain.transitions[0] * visits[:, None] + 2 / STATES) / (visits[:, None] + 2)
    costs = -np.log(np.maximum(moves, RAREST_MOVE))

    stay_tails = np.ones((STATES, LONGEST_STAY + 1))
    starts = np.flatnonzero(np.diff(states, prepend=-1))
    lengths = np.diff(starts, append=len(states))
    for state in np.flatnonzero(watched):
        stay = moves[state, state]
        stay_tails[state] = shares[state] * (1 - stay) * stay ** np.arange(LONGEST_STAY + 1)
        stay_tails[state, : int(STAY_MARGIN * lengths[states[starts] == state].max(initial=2))] = 1

    run_surprises, run_tails = _run_tails(shares, moves, costs)
    seen = np.convolve(np.append(costs[states[:-1], states[1:]], 0), np.ones(MOVES)).max()
    run_tails[: run_surprises.searchsorted(seen + RUN_MARGIN)] = 1
    linger = int(np.clip(LINGER / scores.pace, FEWEST_LINGERING, MOST_LINGERING)) if len(scores) > 1 else 0
    return StateBaseline(chain, scores.pace, linger, watched, costs, stay_tails, run_surprises, run_tails)


def _run_tails(shares: Floats, moves: Floats, costs: Floats) -> tuple[Floats, Floats]:
    """Count every possible run exactly. The last tail is for a surprise beyond them all."""
    runs = np.indices((STATES,) * (MOVES + 1)).reshape(MOVES + 1, -1)
    surprises = costs[runs[:-1], runs[1:]].sum(axis=0)
    chances = shares[runs[0]] * moves[runs[:-1], runs[1:]].prod(axis=0)
    bounds = np.linspace(0, surprises.max() + 1e-6, 200)
    tails = np.bincount(bounds.searchsorted(surprises), chances, len(bounds) + 1)[::-1].cumsum()[::-1]
    return bounds, tails


def _crossed(path: _Path, threshold: StateThreshold) -> _Condition:
    level, state = Level.named(threshold.level), threshold.state - 1
    if threshold.readings is not None:
        return _Condition(
            level,
            (path.states == state) & (path.stays >= threshold.readings),
            lambda at: f"{_say_stay(path, at)}; the {level} threshold is {threshold.readings}",
        )
    odds = path.next_probabilities[:, state]
    return _Condition(
        level,
        odds >= (threshold.probability or 0),
        lambda at: (
            f"The next reading is in state {threshold.state} with a probability of {odds[at]:.0%}; "
            f"the {level} threshold is {threshold.probability:.0%}"
        ),
    )


def _say_stay(path: _Path, at: int) -> str:
    readings = "The last reading was" if path.stays[at] == 1 else f"The last {path.stays[at]} readings were"
    return f"{readings} in state {path.states[at] + 1} of {STATES}"
