"""Times `crestwatch import` against what a user would write: pandas' read_csv, then to_sql into SQLite.

    python benchmarks/importing.py [--readings 1000000] [--runs 3]

Each side is a process of its own, start-up included, and writes to a new database. The peer leaves times
as text, builds no index and checks nothing. The figures are the best CPU time of the runs, and peak memory.
The exit status is 1 if crestwatch takes more than three times as long on the long file.
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

INSTRUMENTS = 100
ALLOWED_RATIO = 3
PEER = """
import sqlite3, sys, pandas
pandas.read_csv(sys.argv[1]).to_sql("readings", sqlite3.connect("peer.db"), index=False)
"""
# In a process of its own too, because a child's peak memory starts from its parent's.
WRITE_FILES = f"""
import sys, numpy, pandas
hours = int(sys.argv[1]) // {INSTRUMENTS}
times = pandas.date_range("2001-01-01", periods=hours, freq="h", tz="Europe/Paris")
values = numpy.random.default_rng(0).normal(size=(len(times), {INSTRUMENTS})).cumsum(axis=0).round(3)
wide = pandas.DataFrame(values, times.strftime("%Y-%m-%d %H:%M:%S")).add_prefix("PL-")
wide.to_csv("wide.csv", index_label="time")
wide.stack().rename("value").to_csv("long.csv", index_label=["time", "instrument"])
"""


def cost(folder: Path, *arguments: str) -> tuple[float, float]:
    """CPU seconds and peak MB of one Python process."""
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {arguments}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def compare(folder: Path, file: str, readings: int, runs: int) -> float:
    ours, again, peer = [], [], []
    command = "-m", "daemon", "import", file
    for _ in range(runs):
        for database in folder.glob("*.db*"):
            database.unlink()
        peer.append(cost(folder, "-c", PEER, file))
        ours.append(cost(folder, *command))
        again.append(cost(folder, *command))
    with closing(sqlite3.connect(folder / "crestwatch.db")) as store:
        if (stored := store.execute("SELECT count(*) FROM readings").fetchone()[0]) != readings:
            sys.exit(f"{stored:,} of {readings:,} readings were stored")
    for name, costs in (("pandas", peer), ("crestwatch", ours), ("crestwatch again", again)):
        seconds, memory = min(costs)
        print(f"{file:9} {name:17} {seconds:6.2f} s {memory:6.0f} MB {seconds / min(peer)[0]:5.2f} x")
    return min(ours)[0] / min(peer)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readings", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    readings = options.readings // INSTRUMENTS * INSTRUMENTS
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "config.toml").write_text('[site]\ntimezone = "Europe/Paris"\n')
        cost(folder, "-c", WRITE_FILES, str(readings))
        ratio = compare(folder, "long.csv", readings, options.runs)
        compare(folder, "wide.csv", readings, options.runs)
    sys.exit(ratio > ALLOWED_RATIO)


if __name__ == "__main__":
    main()
