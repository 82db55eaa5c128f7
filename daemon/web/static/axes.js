// Round ticks for values, and for times in the site's zone.

export const DAY = 86400;
const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const SECOND_STEPS = [60, 300, 900, 1800, 3600, 10800, 21600, 43200, DAY, 2 * DAY, 7 * DAY, 14 * DAY];
const MONTH_STEPS = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600];
const digits = "numeric";
const clock = new Intl.DateTimeFormat("en-GB", {
  timeZone: document.documentElement.dataset.zone,
  hourCycle: "h23",
  ...{ year: digits, month: digits, day: digits, hour: digits, minute: digits, second: digits },
});

/** What the site's clocks show at an instant, as if that were UTC. */
function wall(time) {
  const { year, month, day, hour, minute, second } = Object.fromEntries(
    clock.formatToParts(time * 1000).map(({ type, value }) => [type, Number(value)]),
  );
  return Date.UTC(year, month - 1, day, hour, minute, second) / 1000;
}

function instant(onTheWall) {
  const guess = 2 * onTheWall - wall(onTheWall);
  return guess + onTheWall - wall(guess);
}

const written = (onTheWall) => new Date(onTheWall * 1000).toISOString().slice(0, 16).replace("T", " ");
export const sayTime = (time) => written(wall(time));

/** Each tick is [time, label]. */
export function timeTicks(start, end, most) {
  const [first, last, least] = [wall(start), wall(end), (end - start) / most];
  const step = SECOND_STEPS.find((seconds) => seconds >= least);
  const ticks = [];
  if (step) {
    for (let at = Math.ceil(first / step) * step; at <= last; at += step) {
      const date = new Date(at * 1000);
      const day = `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]}`;
      const label = at % DAY ? written(at).slice(11) : day;
      const opening = step < DAY ? `${day} ${written(at).slice(11)}` : `${day} ${date.getUTCFullYear()}`;
      ticks.push([instant(at), ticks.length ? label : opening]);
    }
    return ticks;
  }
  const months = MONTH_STEPS.find((count) => count * 30.4 * DAY >= least) ?? 1200;
  const year = Math.floor(new Date(first * 1000).getUTCFullYear() / 100) * 100;
  for (let month = 0, at = -Infinity; at <= last; month += months) {
    at = Date.UTC(year, month) / 1000;
    const [name, number] = [MONTHS[month % 12], year + Math.floor(month / 12)];
    const label = months >= 12 ? `${number}` : month % 12 && ticks.length ? name : `${name} ${number}`;
    if (first <= at && at <= last) ticks.push([instant(at), label]);
  }
  return ticks;
}

/** Each tick is [value, label]. */
export function valueTicks(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (factor * power) <= most * 1.001);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => (first + at) * step).map(
    (value) => [value, sayValue(value, step)],
  );
}

/** To the decimals that show a difference of `step`. */
export function sayValue(value, step) {
  const decimals = Math.min(Math.max(Math.ceil(-Math.log10(step) - 1e-9), 0), 12);
  return value.toFixed(decimals).replace("-", "−");
}
