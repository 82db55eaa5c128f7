"""A dam and a slope with years of readings, and a few things going wrong in the last months."""

import secrets
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from models import simulator
from models.durations import DAY, YEAR
from models.record import Series

HISTORY_YEARS = 5
STORY_DAYS = 100
STORY = """\
  PL-03 and PL-04, neighbours on the crest, start to drift downstream
  JM-02 jumps and stays; JM-05 gives one wild reading
  PZ-04 sticks, and PZ-06 falls silent
  GN-01 on the slope accelerates towards failure"""

_CONFIG = """\
[site]
name = "Demo valley"
actions = {{ orange = "Call the dam engineer and inspect today.", red = "Start the emergency plan." }}

[http]
listen = "{listen}"
token = "${{file:token}}"

[schedule]
poll = "10s"

[[sources]]
name = "scada"
url = "sqlite:///site.db"
table = "readings"
columns = {{ time = "ts", instrument = "point", value = "value" }}

[loads]
level = "RWL"
temperature = "AIR"
rainfall = "RAIN"

[[instruments]]
id = "PL-*"
unit = "mm"
group = "crest"
limits = {{ orange = [-30, 45], red = [-40, 55] }}

[[instruments]]
id = "JM-*"
unit = "mm"
group = "joints"
limits = {{ orange = [-3, 4.5], red = [-8, 10] }}

[[instruments]]
id = "JM-08"
model = "appso-svm-mc"

[[instruments]]
id = "PZ-*"
unit = "m"

[[instruments]]
id = "GN-*"
structure = "slope"
unit = "mm"

[[channels]]
name = "terminal"
kind = "webhook"
url = "{hook}"
"""


class DemoSite:
    """The site's own database. `feed` lets its loggers catch up with a time."""

    def __init__(self, folder: Path, now: float, listen: str, hook: str) -> None:
        self.config_path = folder / "config.toml"
        self.config_path.write_text(_CONFIG.format(listen=listen, hook=hook), encoding="utf-8")
        self.token = secrets.token_urlsafe(16)
        (folder / "token").touch(0o600)
        (folder / "token").write_text(self.token, encoding="utf-8")
        self._database = folder / "site.db"
        frames = [
            pd.DataFrame({"time": s.times, "point": name, "value": s.values})
            for name, s in _series(now).items()
        ]
        self._rows = pd.concat(frames).sort_values("time", kind="stable")
        self._fed = 0
        with closing(sqlite3.connect(self._database)) as database:
            database.execute(
                "CREATE TABLE readings (ts TEXT, point TEXT, value REAL, PRIMARY KEY (ts, point))"
            )

    def feed(self, until: float) -> None:
        end = int(self._rows["time"].searchsorted(until, "right"))
        due, self._fed = self._rows.iloc[self._fed : end], max(end, self._fed)
        stamps = np.datetime_as_string(due["time"].to_numpy().astype("datetime64[s]")).tolist()
        with closing(sqlite3.connect(self._database)) as database, database:
            rows = zip(stamps, due["point"].tolist(), due["value"].round(3).tolist(), strict=True)
            database.executemany("INSERT INTO readings VALUES (?, ?, ?)", rows)


def _series(now: float) -> dict[str, Series]:
    today = now // DAY * DAY
    start = today - round(HISTORY_YEARS * YEAR / DAY) * DAY
    loads = simulator.weather(HISTORY_YEARS + 0.25, seed=1, start=start)
    series = {"RWL": loads.level, "AIR": loads.temperature, "RAIN": loads.rainfall}
    for first_seed, (prefix, scale, offset) in enumerate([("PL", 1, 0), ("JM", 0.1, 0), ("PZ", 0.3, 200)]):
        for number in range(1, 9):
            readings = simulator.dam_gauge(loads, seed=10 * first_seed + number, gaps=0).record.readings
            series[f"{prefix}-{number:02}"] = Series(readings.times, readings.values * scale + offset)
    for number in range(1, 7):
        series[f"GN-{number:02}"] = simulator.slope_gauge(loads, seed=number, gaps=0).record.readings
    for name in ("PL-03", "PL-04"):
        series[name] = simulator.with_drift(series[name], today - 90 * DAY, per_year=12)
    series["JM-02"] = simulator.with_step(series["JM-02"], today - 20 * DAY, 0.4)
    series["JM-05"] = simulator.with_spike(series["JM-05"], today - 60 * DAY, 6)
    series["PZ-04"] = simulator.with_stuck_gauge(series["PZ-04"], today - 12 * DAY)
    series["PZ-06"] = series["PZ-06"].before(today - 8 * DAY)
    series["GN-01"] = simulator.with_failure(series["GN-01"], today - 70 * DAY, today + 8 * DAY, scale=150)
    return series
