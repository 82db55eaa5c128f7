"""From a local clock to UTC, across both clock changes."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from models.durations import DAY, MINUTE
from models.record import Floats

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_DAY = (datetime(9999, 12, 30, tzinfo=UTC) - EPOCH).total_seconds()


def to_utc(clock: Floats, timezone: str, instruments: NDArray[np.generic] | None) -> Floats:
    """`clock` is what the local clock showed, in seconds since it showed 1970, in the source's order."""
    before, after = _offsets(clock, ZoneInfo(timezone))
    times = clock - before
    repeated, skipped = before > after, before < after
    if not (repeated.any() or skipped.any()):
        return times
    owners = np.zeros(len(clock), np.intp) if instruments is None else pd.factorize(instruments)[0]
    if repeated.any():
        rows = _second_pass(clock, owners, repeated)
        times[rows] = clock[rows] - after[rows]
    if skipped.any():
        # A time in the hour that spring skips comes from a clock not yet put forward. If that clock runs
        # on into the next hour, two rows claim one instant: the impossible one is reported as unreadable.
        near = np.flatnonzero(np.isin(times, times[skipped]))
        claims = pd.MultiIndex.from_arrays([owners[near], times[near]])
        times[near[skipped[near] & claims.isin(claims[~skipped[near]])]] = np.nan
    return times


def _offsets(clock: Floats, zone: ZoneInfo) -> tuple[Floats, Floats]:
    """The offset from UTC before and after a clock change. They differ in a repeated or skipped hour."""

    def look_up(shown: Floats, fold: int) -> Floats:
        codes, distinct = pd.factorize(np.minimum(shown, _LAST_DAY))
        moments = ((EPOCH + timedelta(seconds=second)).replace(fold=fold) for second in distinct.tolist())
        return np.array([(zone.utcoffset(at) or timedelta()).total_seconds() for at in moments])[codes]

    midnight = np.floor(clock / DAY) * DAY
    before = look_up(midnight, fold=0)
    after = before.copy()
    changing = np.flatnonzero(before != look_up(midnight + DAY, fold=1))
    minutes = np.floor(clock[changing] / MINUTE) * MINUTE
    before[changing], after[changing] = look_up(minutes, fold=0), look_up(minutes, fold=1)
    return before, after


def _second_pass(clock: Floats, owners: NDArray[np.intp], repeated: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The rows written after the clock went back. Each is judged by earlier rows only, so it stays put."""
    steps = pd.Series(clock[~repeated]).groupby(owners[~repeated]).diff()
    newest_first = (steps < 0).sum() > (steps > 0).sum()
    rows = np.flatnonzero(repeated)[:: -1 if newest_first else 1]
    shown, owner = pd.Series(clock[rows]), pd.Series(owners[rows])
    night = shown // DAY
    gone_back = (shown < shown.groupby([owner, night]).cummax()).groupby([owner, night]).cummax()
    # Two rows that show the same time are one from each pass, in whatever order they come.
    twins = gone_back.groupby([owner, shown])
    return rows.compress(twins.transform("first").to_numpy(bool) ^ (twins.cumcount().to_numpy() % 2 == 1))


def repeat_delays(times: Floats, timezone: str) -> Floats | None:
    """What to add to times that begin in a repeated hour and were all placed in its first pass, to move
    them to the second. None for any other times."""
    start = np.nanmin(times, initial=np.inf)
    if not 0 <= start < _LAST_DAY:
        return None
    zone = ZoneInfo(timezone)

    def delay(time: float) -> float:
        """Positive in the first pass and negative in the second."""
        shown = datetime.fromtimestamp(time, zone)
        return round(shown.replace(fold=1 - shown.fold).timestamp() - time)

    if delay(start) <= 0:
        return None
    delays = np.zeros(len(times))
    near = times < start + 2 * delay(start)
    delays[near] = [delay(time) for time in times[near]]
    return None if (delays < 0).any() else delays
