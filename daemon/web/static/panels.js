// Which plots an instrument has, and what is on each.

const LOADS = { level: "Water level", temperature: "Temperature", rainfall: "Rainfall" };
const PARTS = {
  level: { colour: "expected" },
  thermal: { colour: "thermal", dash: [5, 3] },
  rain: { colour: "rain", dash: [2, 2] },
  irreversible: { colour: "ink", width: 2.2 },
};

/** Null if the table has no such column. `kind` is "line", "steps", "bars", "dots" or "band". */
export function curve(table, column, label, look = {}) {
  const values = table.columns[column];
  return values ? { times: table.times, gaps: table.gaps, values, label, kind: "line", colour: "ink", ...look } : null;
}

function band(table, label, colour) {
  return curve(table, "lower", label, { kind: "band", colour, upper: table.columns.upper });
}

export function residualBand(table, colour) {
  const { expected, lower, upper } = table.columns;
  if (!lower) return null;
  const about = (edge) => edge.map((value, at) => (value === null ? null : value - expected[at]));
  return { ...band(table, "95% band", colour), values: about(lower), upper: about(upper) };
}

export const levelsOf = (table) => curve(table, "level", "level");

/** A curve less the mean of another. */
function shifted(part, datum) {
  if (!part) return null;
  const known = datum.values.filter((value) => value !== null);
  const mean = known.reduce((sum, value) => sum + value) / known.length;
  return { ...part, values: part.values.map((value) => (value === null ? null : value - mean)) };
}

/** The reference is frozen, so its irreversible part cannot show a new drift. With the residual, it does. */
function partsOf(readings) {
  const parts = Object.entries(PARTS).map(([part, look]) => curve(readings, `${part}_part`, part, look));
  const [irreversible, { residual }] = [parts.at(-1), readings.columns];
  const lasting = irreversible && {
    ...irreversible,
    ...{ label: "irreversible + residual", colour: "quiet", width: 1 },
    values: irreversible.values.map((value, at) => (value === null ? null : value + residual[at])),
  };
  return [
    ...parts.slice(0, -1).map((part) => shifted(part, part)),
    shifted(lasting, irreversible),
    shifted(irreversible, irreversible),
  ];
}

function limitLines(limits) {
  return Object.entries(limits).flatMap(([level, sides]) =>
    sides.filter((value) => value !== null).map((value) => ({ level, value })),
  );
}

export function panelsOf({ readings, forecast, loads }, { instrument, limits, rate_limits, measures }) {
  const { name, unit } = instrument;
  const isSlope = instrument.structure === "slope";
  const window = "failure_earliest" in measures && [measures.failure_earliest, measures.failure_latest ?? 1e11];
  const rates = Object.entries(rate_limits).map(([level, rate]) => [level, [-rate, rate]]);
  const panels = [
    {
      title: name,
      unit,
      height: 290,
      always: true,
      curves: [
        band(readings, "95% band", "expected"),
        band(forecast, "", "forecast"),
        curve(readings, "expected", "expected", { colour: "expected" }),
        curve(forecast, "forecast", "forecast", { colour: "forecast", dash: [5, 3], width: 1.8 }),
        curve(readings, "observed", "reading", { dotted: true }),
      ],
      limits: limitLines(limits),
      levels: levelsOf(readings),
      window,
    },
    isSlope && {
      title: "Inverse velocity",
      unit: `days/${unit || "unit"}`,
      fromZero: true,
      curves: [curve(readings, "inverse_velocity", "while faster than usual", { kind: "dots" })],
      window,
    },
    isSlope && {
      title: "Velocity",
      unit: `${unit}/day`,
      curves: [curve(readings, "velocity", "velocity")],
      limits: limitLines(Object.fromEntries(rates)),
    },
    {
      title: "Residual: reading less expected",
      unit,
      curves: [residualBand(readings, "expected"), curve(readings, "residual", "residual", { dotted: true })],
    },
    {
      title: `State of the ${isSlope ? "rate" : "residual"}, from 1 (lowest) to 4`,
      height: 92,
      ticks: [1, 2, 3, 4],
      curves: [curve(readings, "state", "state", { kind: "steps", colour: "quiet", width: 1 })],
    },
    {
      title: "Parts, each about its mean",
      unit,
      height: 190,
      curves: partsOf(readings),
    },
    ...Object.entries(loads).map(([role, table]) => ({
      title: LOADS[role],
      height: 110,
      fromZero: role === "rainfall",
      curves: [
        curve(table, "value", role, {
          kind: role === "rainfall" ? "bars" : "line",
          colour: { level: "expected", temperature: "thermal", rainfall: "rain" }[role],
        }),
      ],
    })),
    readings.columns.water_level && {
      title: "Reading against water level",
      unit,
      height: 280,
      against: readings.columns.water_level,
      curves: [curve(readings, "observed", "fainter is earlier; the newest is ringed", { kind: "dots" })],
    },
  ];
  return panels.filter(Boolean).filter((panel) => panel.always || panel.curves.some(Boolean));
}
