"""Sites whose models are already fitted."""

from daemon.history import history_of
from models import simulator
from models.durations import DAY, YEAR
from models.record import Series
from tests.support.site import LOADS, QUICK_MODELS, simulated_dam

LEARNED_TO = simulator.START + 3 * YEAR


def trained_dam(site, names=("P1",), more="", keys="", drift=0.0, days=90):
    """Three years learned, then `days` watched, in which the first instrument drifts by `drift` a year."""
    series = simulated_dam(names, years=3.5)
    first = series[names[0]]
    series[names[0]] = Series(first.times, first.values + drift * (first.times - LEARNED_TO).clip(0) / YEAR)
    site.configure(f"{QUICK_MODELS}\n{keys}", more=f"{LOADS}\n{more}")
    site.play(series, LEARNED_TO, every=3 * YEAR, train=True)
    site.play(series, LEARNED_TO + days * DAY, every=30 * DAY)
    return series


def history_at(site, *period, name="P1"):
    instrument = site.view(name).settings
    with site.store.read() as connection:
        return history_of(connection, instrument, *period)
