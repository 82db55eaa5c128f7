// A stack of panels on one time axis: their legends, the readout under the pointer, and zooming.

import { sayTime } from "./axes.js";
import { LEVELS, draw, indexAt, rangeOf, sayOn, ticksOf } from "./drawing.js";

const SHORTEST = 300;
const [EARLIEST, LATEST] = [-3e9, 1e10];
const LEAST_DRAG = 8;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function legendEntry({ label, kind, colour, dash, width }) {
  const [svg, line] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("width", 18);
  svg.setAttribute("height", 9);
  line.setAttribute("d", kind === "dots" ? "M7 5h4" : "M0 5h18");
  Object.assign(line.style, {
    stroke: `var(--${colour})`,
    strokeWidth: { band: 9, dots: 4 }[kind] ?? width ?? 1.5,
    strokeDasharray: dash?.join(" ") ?? "",
    opacity: kind === "band" ? 0.25 : 1,
  });
  svg.append(line);
  return element("span", {}, svg, label);
}

export class Plots {
  marks = [];
  #figures = [];

  /** `onLook` hears of each new period. `periods` names the spans that get a button, and `onPeriod` hears of those. */
  constructor(holder, { home, onLook, periods = {}, onPeriod }) {
    Object.assign(this, { holder, home, period: home, onLook });
    this.buttons = Object.entries(periods).map(([label, span]) => {
      const onclick = async (event) => {
        await onPeriod(span);
        event.target.setAttribute("aria-pressed", true);
      };
      return element("button", { onclick }, label);
    });
    const row = document.getElementById("periods");
    row.append(...this.buttons);
    row.hidden = !this.buttons.length;
    for (const button of document.querySelectorAll("[data-zoom], [data-move]")) {
      button.onclick = () => this.#step(Number(button.dataset.zoom ?? 1), Number(button.dataset.move ?? 0));
    }
    let width = holder.clientWidth;
    new ResizeObserver(() => width !== (width = holder.clientWidth) && this.#draw()).observe(holder);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#draw());
  }

  show(panels) {
    const whole = panels.map((panel) => ({ height: 150, ...panel, curves: panel.curves.filter(Boolean) }));
    this.#figures = whole.filter((panel) => panel.always || panel.curves.length).map((panel) => this.#figure(panel));
    this.holder.replaceChildren(...this.#figures.map(({ figure }) => figure));
    this.#draw();
  }

  look(period, { quietly = false } = {}) {
    const [start, end] = [Math.max(period[0], EARLIEST), Math.min(period[1], LATEST)];
    if (end - start < SHORTEST) return;
    this.period = period === this.home ? period : [start, end];
    for (const button of this.buttons) button.removeAttribute("aria-pressed");
    this.#draw();
    if (!quietly) this.onLook?.(this.period);
  }

  /** The view moves with it, unless a person has zoomed. */
  rehome(home) {
    if (this.period === this.home) this.period = home;
    this.home = home;
    this.#draw();
  }

  #step(zoom, move) {
    const [start, end] = this.period;
    // The present is what matters most, so zooming keeps it in view if it was.
    const now = this.marks[0]?.time;
    const pivot = start < now && now < end ? now : (start + end) / 2;
    this.look([start, end].map((time) => pivot + (time - pivot) * zoom + move * (end - start)));
  }

  #draw() {
    const ranges = this.#figures.map(({ panel }) => rangeOf(panel, this.period));
    const shared = ranges.filter((range, at) => range && this.#figures[at].panel.sharesAxis).flat();
    for (const [at, { panel }] of this.#figures.entries()) {
      if (panel.sharesAxis && shared.length) ranges[at] = [Math.min(...shared), Math.max(...shared)];
    }
    const labels = this.#figures.flatMap(({ panel }, at) => ticksOf(panel, ranges[at]).map(([, text]) => text.length));
    const left = 10 + 7 * Math.max(3.4, ...labels);
    const [from, to] = this.period.map(sayTime);
    for (const [at, each] of this.#figures.entries()) {
      each.frame = draw(each.canvas, each.panel, { period: this.period, range: ranges[at], left, marks: this.marks });
      each.canvas.setAttribute("aria-label", `${each.panel.title}, from ${from} to ${to}`);
      each.cursor.hidden = each.readout.hidden = true;
    }
  }

  #figure(panel) {
    const canvas = element("canvas", { role: "img" });
    canvas.style.height = `${panel.height}px`;
    const [cursor, readout] = ["cursor", "readout"].map((className) => element("div", { className, hidden: true }));
    const named = panel.curves.filter(({ label, kind }) => label && (panel.curves.length > 1 || kind === "dots"));
    if (panel.window) named.unshift({ label: "failure window", kind: "band", colour: "red" });
    const heading = element("b", {}, panel.title, " ", element("span", { className: "quiet" }, panel.unit ?? ""));
    const caption = element("figcaption", {}, heading, ...named.reverse().map(legendEntry));
    const figure = element("figure", {}, caption, element("div", { className: "canvas" }, canvas, cursor, readout));
    const made = { panel, figure, canvas, cursor, readout };
    if (!panel.against) this.#listen(made);
    return made;
  }

  #listen(own) {
    const { canvas } = own;
    let from = null;
    canvas.onpointerdown = (event) => {
      if (event.button) return;
      from = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
      this.#point(own, from, from);
    };
    canvas.onpointermove = (event) => this.#point(own, from ?? event.offsetX, event.offsetX);
    canvas.onpointerup = (event) => {
      const ends = [from ?? event.offsetX, event.offsetX].sort((a, b) => a - b);
      from = null;
      if (ends[1] - ends[0] >= LEAST_DRAG) this.look(ends.map(own.frame.timeAt));
    };
    canvas.onpointercancel = canvas.onpointerleave = (event) => {
      from = null;
      // A lifted finger leaves too, and its readout should stay.
      if (event.pointerType === "touch" && event.type === "pointerleave") return;
      for (const each of this.#figures) each.cursor.hidden = each.readout.hidden = true;
    };
    canvas.ondblclick = () => this.look(this.home);
  }

  #point(own, from, to) {
    const { frame, panel, readout } = own;
    [from, to] = [from, to].map((x) => Math.min(Math.max(x, frame.left), frame.right));
    for (const each of this.#figures.filter(({ panel }) => !panel.against)) {
      Object.assign(each.cursor.style, { left: `${Math.min(from, to)}px`, width: `${Math.abs(to - from)}px` });
      [each.cursor.hidden, each.readout.hidden] = [false, true];
    }
    readout.textContent = valuesNear(panel, frame, frame.timeAt(to)).join("\n");
    readout.hidden = !readout.textContent;
    const onTheLeft = to > (frame.left + frame.right) / 2;
    readout.style.left = `${onTheLeft ? Math.max(to - readout.offsetWidth - 10, 0) : to + 10}px`;
  }
}

/** The lines of the readout, for the nearest time that has a value. */
function valuesNear(panel, frame, time) {
  const curves = [...panel.curves].reverse().concat(panel.levels ?? []);
  const candidates = curves.flatMap(({ times }) => times.slice(Math.max(indexAt(times, time) - 1, 0), indexAt(times, time) + 1));
  const [nearest] = candidates.sort((a, b) => Math.abs(a - time) - Math.abs(b - time));
  if (nearest === undefined) return [];
  const lines = curves.flatMap((curve) => {
    const at = indexAt(curve.times, nearest);
    const value = curve.times[at] === nearest ? curve.values[at] : null;
    if (value === null) return [];
    if (curve === panel.levels) return `level  ${LEVELS[value + 1]}`;
    if (curve.upper) return `95% band  ${sayOn(frame, value)} to ${sayOn(frame, curve.upper[at])}`;
    return `${curve.label}  ${panel.ticks ? value : sayOn(frame, value)}`;
  });
  return [sayTime(nearest), ...lines];
}
