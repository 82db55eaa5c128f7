// Draw one panel on its canvas.

import { sayValue, timeTicks, valueTicks } from "./axes.js";

export const LEVELS = ["unknown", "normal", "blue", "yellow", "orange", "red"];
const RIGHT = 6;
const TOP = 10;
const AXIS = 20;
const STRIP = 16;
const FONT = "11px system-ui, sans-serif";

const colourOf = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** The first index whose time is not before `time`. */
export function indexAt(times, time) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

const within = (values, times, [start, end]) => values.slice(indexAt(times, start), indexAt(times, end + 1e-3));

function extent(lists, fromZero = false) {
  let [low, high] = fromZero ? [0, -Infinity] : [Infinity, -Infinity];
  for (const list of lists) {
    for (const value of list) if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  if (low > high) return null;
  const margin = high - low > 1e-12 * Math.abs(high) ? (high - low) * 0.07 : Math.abs(high) * 0.001 || 1;
  return [fromZero && low === 0 ? 0 : low - margin, high + margin];
}

/** What is in view, and any limit that is near enough not to flatten it. Null if nothing is in view. */
export function rangeOf(panel, period) {
  if (panel.ticks) return extent([panel.ticks]);
  const lists = panel.curves.flatMap((c) => [c.values, c.upper ?? []].map((each) => within(each, c.times, period)));
  const range = extent(lists, panel.fromZero);
  if (!range) return null;
  const reach = (range[1] - range[0]) * 0.4;
  const near = (panel.limits ?? []).filter(({ value }) => range[0] - reach < value && value < range[1] + reach);
  return extent([...lists, near.map(({ value }) => value)], panel.fromZero);
}

export function ticksOf(panel, range) {
  if (!range) return [];
  return panel.ticks?.map((tick) => [tick, `${tick}`]) ?? valueTicks(...range, Math.max(panel.height / 42, 4));
}

/** `left` is the room for labels, which is the same on every panel so that their times line up. */
export function draw(canvas, panel, { period, range, left, marks }) {
  const [width, height, sharpness] = [canvas.clientWidth, panel.height, devicePixelRatio];
  [canvas.width, canvas.height] = [Math.round(width * sharpness), Math.round(height * sharpness)];
  const pen = canvas.getContext("2d");
  pen.scale(sharpness, sharpness);
  pen.font = FONT;
  const [right, bottom] = [width - RIGHT, height - AXIS - (panel.levels ? STRIP : 0)];
  const across = (panel.against && extent([within(panel.against, panel.curves[0].times, period)])) || period;
  const [low, high] = range ?? [0, 1];
  const frame = {
    ...{ pen, left, right, bottom, period, low, high },
    x: (value) => left + ((value - across[0]) / (across[1] - across[0])) * (right - left),
    y: (value) => bottom - ((value - low) / (high - low)) * (bottom - TOP),
    timeAt: (x) => period[0] + ((x - left) / (right - left)) * (period[1] - period[0]),
  };
  const most = Math.max((right - left) / 85, 3);
  const acrossTicks = panel.against ? (across === period ? [] : valueTicks(...across, most)) : timeTicks(...period, most);
  drawGrid(frame, acrossTicks, ticksOf(panel, range), height);
  if (panel.levels) write(pen, "level", left - 4, bottom + STRIP - 4, "right");
  if (!range) write(pen, "Nothing in this period", (left + right) / 2, bottom / 2, "center");

  pen.save();
  pen.beginPath();
  pen.rect(left, 0, right - left, height - AXIS);
  pen.clip();
  if (panel.against) drawAgainst(frame, panel.curves[0], panel.against);
  else {
    if (panel.window) drawWindow(frame, panel.window);
    for (const curve of panel.curves) drawCurve(frame, curve);
    if (range) drawLimits(frame, panel.limits ?? []);
    if (panel.levels) drawLevels(frame, panel.levels);
    for (const mark of marks) drawMark(frame, mark, panel.always);
  }
  pen.restore();
  return frame;
}

function write(pen, text, x, y, align, colour = "quiet") {
  Object.assign(pen, { textAlign: align, textBaseline: "middle", lineWidth: 3, lineJoin: "round" });
  Object.assign(pen, { fillStyle: colourOf(colour), strokeStyle: colourOf("card") });
  pen.setLineDash([]);
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

function rule(pen, from, to, colour, dash = []) {
  Object.assign(pen, { strokeStyle: colourOf(colour), lineWidth: 1 });
  pen.setLineDash(dash);
  pen.beginPath();
  pen.moveTo(...from.map((each) => Math.round(each) + 0.5));
  pen.lineTo(...to.map((each) => Math.round(each) + 0.5));
  pen.stroke();
}

function drawGrid({ pen, x, y, left, right, bottom }, acrossTicks, upTicks, height) {
  for (const [value, label] of upTicks) {
    rule(pen, [left, y(value)], [right, y(value)], "rule");
    write(pen, label, left - 6, y(value), "right");
  }
  for (const [value, label] of acrossTicks) {
    rule(pen, [x(value), TOP], [x(value), bottom], "rule", [1, 3]);
    const centre = Math.min(x(value), right + RIGHT - pen.measureText(label).width / 2);
    write(pen, label, centre, height - AXIS / 2 + 1, "center");
  }
}

/** The unbroken stretches of a curve that are in view, as lists of indices. */
function stretches({ times, values, gaps }, [start, end]) {
  const [breaks, found] = [new Set(gaps), [[]]];
  const last = Math.min(indexAt(times, end), times.length - 1);
  for (let at = Math.max(indexAt(times, start) - 1, 0); at <= last; at++) {
    if (values[at] === null || breaks.has(at)) found.push([]);
    if (values[at] !== null) found.at(-1).push(at);
  }
  return found.filter((stretch) => stretch.length);
}

function dot(pen, x, y, radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}

function drawCurve({ pen, x, y, left, right, period }, curve) {
  const { times, values, upper, kind } = curve;
  const [colour, found] = [colourOf(curve.colour), stretches(curve, period)];
  const room = (right - left) / found.reduce((count, stretch) => count + stretch.length, 1);
  Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth: curve.width ?? 1.3, lineJoin: "round" });
  pen.setLineDash(curve.dash ?? []);
  for (const stretch of found) {
    pen.beginPath();
    for (const at of kind === "dots" ? [] : stretch) {
      if (kind === "bars") pen.moveTo(x(times[at]), y(0));
      if (kind === "steps" && at > stretch[0]) pen.lineTo(x(times[at]), y(values[at - 1]));
      pen.lineTo(x(times[at]), y(values[at]));
    }
    if (kind === "band") {
      for (const at of stretch.reverse()) pen.lineTo(x(times[at]), y(upper[at]));
      pen.globalAlpha = 0.2;
      pen.fill();
      pen.globalAlpha = 1;
      continue;
    }
    pen.stroke();
    if (kind === "dots" || stretch.length === 1 || (curve.dotted && room > 6)) {
      for (const at of stretch) dot(pen, x(times[at]), y(values[at]), 2);
    }
  }
}

function drawAgainst({ pen, x, y, period }, { times, values }, against) {
  let newest = null;
  pen.fillStyle = pen.strokeStyle = colourOf("ink");
  for (let at = indexAt(times, period[0]); times[at] <= period[1]; at++) {
    if (against[at] === null) continue;
    pen.globalAlpha = 0.15 + 0.8 * ((times[at] - period[0]) / (period[1] - period[0])) ** 2;
    newest = [x(against[at]), y(values[at])];
    dot(pen, ...newest, 2);
  }
  if (!newest) return;
  Object.assign(pen, { globalAlpha: 1, lineWidth: 1.5 });
  pen.beginPath();
  pen.arc(...newest, 6, 0, 2 * Math.PI);
  pen.stroke();
}

/** The nearest limit beyond each edge is named there, so that none is out of mind. */
function drawLimits({ pen, y, left, right, bottom, low, high }, limits) {
  const say = ({ level, value }) => `${level} limit ${String(value).replace("-", "−")}`;
  const sorted = [...limits].sort((a, b) => a.value - b.value);
  for (const limit of sorted.filter(({ value }) => low <= value && value <= high)) {
    rule(pen, [left, y(limit.value)], [right, y(limit.value)], limit.level, [7, 4]);
    write(pen, say(limit), left + 6, y(limit.value), "left", "ink");
  }
  const [above, below] = [sorted.find(({ value }) => value > high), sorted.findLast(({ value }) => value < low)];
  if (above) write(pen, `↑ ${say(above)}`, (left + right) / 2, TOP, "center");
  if (below) write(pen, `↓ ${say(below)}`, (left + right) / 2, bottom - 7, "center");
}

/** A strip under the plot: the worse the level, the taller. Unknown is grey and broken; silence is blank. */
function drawLevels({ pen, x, bottom, period }, curve) {
  const { times, values } = curve;
  const colours = LEVELS.map(colourOf);
  const found = stretches(curve, period);
  for (const [rank, colour] of colours.entries()) {
    const tall = [6, 2, 5, 8, 11, 14][rank];
    Object.assign(pen, { strokeStyle: colour, lineWidth: tall });
    pen.setLineDash(rank ? [] : [2, 2]);
    pen.beginPath();
    for (const stretch of found) {
      for (const at of stretch.filter((each) => values[each] === rank - 1)) {
        const [from, middle] = [x(times[at]), bottom + STRIP - tall / 2];
        if (at === stretch[0] || values[at - 1] !== values[at]) pen.moveTo(from - 1, middle);
        pen.lineTo(at === stretch.at(-1) ? from + 1 : Math.max(x(times[at + 1]), from + 1), middle);
      }
    }
    pen.stroke();
  }
}

function drawWindow({ pen, x, right, bottom }, [earliest, latest]) {
  if (x(earliest) > right) return;
  Object.assign(pen, { fillStyle: colourOf("red"), globalAlpha: 0.16 });
  pen.fillRect(x(earliest), TOP, Math.max(Math.min(x(latest), right) - x(earliest), 2), bottom - TOP);
  pen.globalAlpha = 1;
}

function drawMark({ pen, x, bottom }, { time, label }, labelled) {
  rule(pen, [x(time), TOP], [x(time), bottom], "quiet", [2, 3]);
  if (labelled) write(pen, label, x(time) - 4, label === "now" ? TOP : TOP + 14, "right");
}

export const sayOn = ({ low, high }, value) => sayValue(value, (high - low) / 300);
