// Fetch an instrument's record for the period in view, and plot it. An incident's page shows the first two plots.

import { DAY, sayTime } from "./axes.js";
import { ask } from "./daemon.js";
import { panelsOf } from "./panels.js";
import { Plots } from "./plots.js";

const holder = document.getElementById("plots");
const note = document.getElementById("plot-note");
const { name, since, until } = holder.dataset;
const PERIODS = { Week: 7 * DAY, Month: 31 * DAY, Quarter: 92 * DAY, Year: 366 * DAY, All: Infinity };
// Judging more readings than this on every refresh would take time from the polls.
const MOST_TO_FOLLOW = 30_000;
let full, plots, loaded;
let wanted = null;
let busy = false;
let failed = false;

const now = () => Number(document.getElementById("assessed").dataset.time);
const query = (more) => new URLSearchParams({ name, ...more });

/** A period that ends with the present and the forecast, and is long enough to hold the newest reading. */
function latest(span) {
  const ahead = Math.min((loaded?.forecastEnd ?? 0) - now(), span / 3);
  return [Math.min(full.instrument.time ?? Infinity, now()) - span, now() + Math.max(ahead, span / 100)];
}

function home() {
  const pace = full.pace ?? DAY;
  const usual = full.instrument.structure === "dam" ? PERIODS.Year : PERIODS.Year / 2;
  if (!since) return latest(Math.min(Math.max(usual, 120 * pace), 5000 * pace));
  const span = Math.max(3 * ((until ?? now()) - since), 90 * pace);
  const [, end] = latest(span);
  return [(until ?? now()) - span, until ? Math.min(Number(until) + span / 5, end) : end];
}

/** One request at a time: a person who zooms ten times waits only for the last. */
async function load(period) {
  wanted = period;
  if (busy) return;
  busy = true;
  note.textContent = "Loading…";
  try {
    while (wanted) {
      const [start, end] = wanted;
      wanted = null;
      const limits = Number.isFinite(start) ? { start, end } : {};
      const history = await ask(`history?${query(limits)}`, { patience: 120_000 });
      const forecastEnd = history.forecast.times.at(-1) ?? loaded?.forecastEnd;
      loaded = { start, end, forecastEnd, history };
      plots.show(panelsOf(history, full).slice(0, since ? 2 : undefined));
    }
    failed = false;
    describe();
  } catch (error) {
    tell(error);
  }
  busy = false;
}

function describe() {
  const { thinned, problem, count } = loaded.history;
  note.textContent = [
    problem && `The reference cannot be used: ${problem}.`,
    count ? "Drag across a plot to zoom; double-click to return." : "There are no readings in this period.",
    thinned && "Thinned, with every peak kept.",
  ].filter(Boolean).join(" ");
}

function follow([start, end]) {
  const covered = loaded && loaded.start <= start && Math.min(end, now()) <= loaded.end;
  if (!covered || loaded.history.thinned || busy) load([start - (end - start) / 50, end + (end - start) / 50]);
}

async function choose(span) {
  if (span < Infinity) return plots.look(latest(span));
  await load([-Infinity, Infinity]);
  const first = loaded?.history.readings.times[0];
  if (first !== undefined) plots.look([first, latest(now() - first)[1]], { quietly: true });
}

/** An instrument's own page carries this, which spares the daemon a second look at the whole site. */
async function instrument() {
  const carried = document.getElementById("now").dataset.instrument;
  return carried ? JSON.parse(carried) : ask(`instrument?${query()}`);
}

async function start() {
  full = await instrument();
  plots = new Plots(holder, { home: home(), onLook: follow, periods: PERIODS, onPeriod: choose });
  plots.marks = [{ time: now(), label: "now" }];
  if (since) plots.marks.push({ time: Number(since), label: `began ${sayTime(Number(since)).slice(0, 10)}` });
  await load(plots.home);
  plots.rehome(home());
}

/** A page left open follows new readings, and keeps the zoom that a person chose. */
async function update() {
  if (!plots) return start();
  const before = JSON.stringify([full.instrument, full.models]);
  full = await instrument();
  plots.marks[0].time = now();
  plots.rehome(home());
  if (before === JSON.stringify([full.instrument, full.models]) && !failed) return;
  if (loaded?.history.count > MOST_TO_FOLLOW) note.textContent = "There are newer readings: choose a period to see them.";
  else await load(plots.period);
}

function tell(error) {
  failed = true;
  note.textContent = `The plots are not up to date. ${error.message}`;
}

start().catch(tell);
document.addEventListener("refreshed", () => update().catch(tell));
