"""Markov states of a standardised series, and the rule for unlikely stays and moves and users' thresholds.

People count the states from 1 (lowest) to 4 (highest); arrays count from 0.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from alerts.findings import Finding
from alerts.levels import Level
from alerts.rules.states_settings import LONGEST_STAY, StateSettings, StateThreshold
from alerts.rules.verdict import Judgement, Verdict, latest, unknown_levels
from models.durations import DAY, YEAR
from models.markov import STATES, STEPS, MarkovChain
from models.record import Bools, Floats, Indices, Series
from models.stacks import picked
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
_RUN_STEPS = 200


@dataclass(frozen=True, eq=False)
class _Path:
    """At each of a run of readings. It means nothing at one that has no score."""

    known: Bools
    states: Indices
    stays: Indices
    surprises: Floats
    """Minus the log probability of the last `MOVES` moves; 0 if they touched no watched state."""
    recent: Floats
    """The last few scores, oldest first."""


@dataclass(frozen=True, eq=False)
class _Condition:
    level: Level
    met: Bools
    say: Callable[[int], str]


@storable("state-baseline", version=3)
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
    usual_stays: Floats
    """For each state, the longest stay that is no cause for alarm."""
    entry_chances: Floats
    stay_chances: Floats
    """That a reading begins a stay in each state, and that the next one then prolongs it."""
    costliest_run: float
    run_tails: Floats
    """The chance that a run of moves is at least as surprising as each of equal steps up to the costliest."""

    @property
    def memory(self) -> int:
        return LONGEST_STAY + self.linger

    def judge(
        self,
        scores: Floats,
        settings: StateSettings,
        *,
        first: int = 0,
        every: float = 10 * YEAR,
        allowance: Callable[[], Floats] | None = None,
    ) -> Judgement:
        """The rule `state`, with the measures `state` and `state_next_1` to `state_next_4`.

        A NaN score is unknown, and ends no stay. "Unlikely" means that it happens once in `every`, or less,
        even with the `allowance` taken off each score.
        """
        start, lead_in = max(first - self.memory, 0), min(first, self.linger)
        path = self._follow(scores[..., start:], first - lead_in - start)
        stayed, unlikely = self._unlikely(path, every)
        if allowance and unlikely.any():
            beyond = np.sign(scores) * np.maximum(np.abs(scores) - allowance(), 0)
            unlikely &= self._unlikely(self._follow(beyond[..., start:], first - lead_in - start), every)[1]
        known, states, stays = (
            path.known[..., lead_in:],
            path.states[..., lead_in:],
            path.stays[..., lead_in:],
        )
        odds = self.chain.next_probabilities(path.recent[..., lead_in:, :])
        conditions = self._lingering(path, stayed, unlikely, lead_in, settings)
        conditions += [_crossed(states, stays, odds, threshold) for threshold in settings.thresholds]
        reached = np.zeros(known.shape, dtype=np.int8)
        for condition in conditions:
            np.maximum(reached, condition.level.value, out=reached, where=condition.met)
        levels = unknown_levels(scores.shape)
        np.copyto(levels[..., first:], reached, where=known)
        figures = np.full((1 + STATES, *scores.shape), np.nan)
        np.copyto(figures[..., first:], [states + 1, *np.moveaxis(odds, -1, 0)], where=known)

        def explain(index: int) -> Finding:
            at = index - first
            worst = max((c for c in conditions if c.met[at]), key=lambda c: c.level)
            facts = {
                "state": int(states[at]) + 1,
                "readings": int(stays[at]),
                "next_probabilities": odds[at].round(3).tolist(),
                "direction": 1 if scores[index] >= 0 else -1,
            }
            return Finding("state", worst.level, f"{worst.say(at)}.", facts)

        names = ["state", *(f"state_next_{state + 1}" for state in range(STATES))]
        return Judgement([Verdict("state", levels, explain)], dict(zip(names, figures, strict=True)))

    def _follow(self, scores: Floats, first: int) -> _Path:
        """The path from the reading `first` on."""
        # Row 0 stands for "none", and has no score.
        scores = np.concatenate([np.full((*scores.shape[:-1], 1), np.nan), scores], axis=-1)
        known, states = np.isfinite(scores), self.chain.states(scores)
        at = np.arange(first + 1, scores.shape[-1])
        oldest = np.maximum(at - LONGEST_STAY, 1)
        previous = np.zeros_like(states)
        previous[..., 1:] = np.maximum(latest(known[..., :-1]), 0)
        entered = latest(known & (states != picked(states, previous)))[..., at]
        counts = known.cumsum(axis=-1)
        stays = counts[..., at] - picked(counts, np.maximum(entered, oldest) - 1)
        steps = [np.broadcast_to(at, stays.shape)]
        for _ in range(MOVES):
            steps.append(picked(previous, steps[-1]))
        back = np.array(steps[::-1])
        remembered = back >= oldest
        run = np.where(remembered, picked(states, back), states[..., at])
        costs = self.costs.reshape(*self.costs.shape[:-2], -1)
        surprises = (picked(costs, STATES * run[:-1] + run[1:]) * remembered[:-1]).sum(axis=0)
        surprises *= picked(self.watched, run).any(axis=0)
        recent = np.where(remembered[-STEPS:], picked(scores, back[-STEPS:]), np.nan)
        return _Path(known[..., at], states[..., at], stays, surprises, np.moveaxis(recent, 0, -1))

    def _unlikely(self, path: _Path, every: float) -> tuple[Bools, Bools]:
        """Where a stay is unlikely, and where a stay or a run is."""
        chance = np.minimum(self.pace / every / 3, 0.01)  # shared by the two end states and the runs
        stay_tails = picked(self.entry_chances, path.states) * picked(self.stay_chances, path.states) ** (
            path.stays - 1
        )
        stayed = (path.stays > picked(self.usual_stays, path.states)) & (stay_tails < chance)
        likely_steps = (self.run_tails >= chance).sum(axis=-1, keepdims=True) - 1
        ran = path.surprises > self.costliest_run * likely_steps / (_RUN_STEPS - 1)
        return stayed, (stayed | ran) & path.known

    def _lingering(
        self, path: _Path, stayed: Bools, unlikely: Bools, lead_in: int, settings: StateSettings
    ) -> list[_Condition]:
        if settings.unlikely == "off" or not unlikely.any():
            return []
        last = latest(unlikely)
        ago = np.arange(last.shape[-1]) - last

        def say(at: int) -> str:
            then, since = last[lead_in + at], ago[lead_in + at]
            what = f"The last {MOVES} moves between states were an unlikely run"
            if stayed[then]:
                what = f"{_say_stay(path.states[then], path.stays[then])}, an unlikely stay"
            return f"{what} for this instrument" + (
                f" (as of {since} reading{'s' * int(since > 1)} ago)" if since else ""
            )

        met = (last >= 0) & (ago <= self.linger)
        return [_Condition(Level.named(settings.unlikely), met[..., lead_in:], say)]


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

    starts = np.flatnonzero(np.diff(states, prepend=-1))
    lengths = np.diff(starts, append=len(states))
    longest = np.array([lengths[states[starts] == state].max(initial=2) for state in range(STATES)])
    usual_stays, staying = np.where(watched, np.floor(STAY_MARGIN * longest), np.inf), moves.diagonal().copy()

    run_surprises, run_tails = _run_tails(shares, moves, costs)
    seen = np.convolve(np.append(costs[states[:-1], states[1:]], 0), np.ones(MOVES)).max()
    run_tails[: run_surprises.searchsorted(seen + RUN_MARGIN)] = 1
    linger = int(np.clip(LINGER / scores.pace, FEWEST_LINGERING, MOST_LINGERING)) if len(scores) > 1 else 0
    stays, runs = (usual_stays, shares * (1 - staying), staying), (float(run_surprises[-1]), run_tails)
    return StateBaseline(chain, scores.pace, linger, watched, costs, *stays, *runs)


def _run_tails(shares: Floats, moves: Floats, costs: Floats) -> tuple[Floats, Floats]:
    """Count every possible run exactly. The last tail is for a surprise beyond them all."""
    runs = np.indices((STATES,) * (MOVES + 1)).reshape(MOVES + 1, -1)
    surprises = costs[runs[:-1], runs[1:]].sum(axis=0)
    chances = shares[runs[0]] * moves[runs[:-1], runs[1:]].prod(axis=0)
    bounds = np.linspace(0, surprises.max() + 1e-6, _RUN_STEPS)
    tails = np.bincount(bounds.searchsorted(surprises), chances, len(bounds) + 1)[::-1].cumsum()[::-1]
    return bounds, tails


def _crossed(states: Indices, stays: Indices, next_odds: Floats, threshold: StateThreshold) -> _Condition:
    level, state = Level.named(threshold.level), threshold.state - 1
    if threshold.readings is not None:
        return _Condition(
            level,
            (states == state) & (stays >= threshold.readings),
            lambda at: f"{_say_stay(state, stays[at])}; the {level} threshold is {threshold.readings}",
        )
    odds = next_odds[..., state]
    return _Condition(
        level,
        odds >= (threshold.probability or 0),
        lambda at: (
            f"The next reading is in state {threshold.state} with a probability of {odds[at]:.0%}; "
            f"the {level} threshold is {threshold.probability:.0%}"
        ),
    )


def _say_stay(state: int, stay: int) -> str:
    readings = "The last reading was" if stay == 1 else f"The last {stay} readings were"
    return f"{readings} in state {state + 1} of {STATES}"
