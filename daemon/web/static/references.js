// Plot the reference in force beside the proposed one, and accept one.

import { ask, onSubmit } from "./daemon.js";
import { curve, levelsOf, residualBand } from "./panels.js";
import { Plots } from "./plots.js";

const holder = document.getElementById("plots");
const { unit, references } = JSON.parse(holder.dataset.comparison);
const { times } = references[0].curves.readings;
const looks = [{ colour: "expected" }, { colour: "thermal", dash: [5, 3] }];

const plots = new Plots(holder, { home: [times[0], Math.max(times.at(-1), times[0] + 3600)] });
plots.show([
  {
    title: "Readings, and what each reference expects",
    unit,
    height: 240,
    curves: [
      ...references.map(({ model, curves }, at) => curve(curves.readings, "expected", model.standing, looks[at])),
      curve(references[0].curves.readings, "observed", "reading"),
    ],
  },
  ...references.map(({ model, curves: { readings } }, at) => ({
    title: `Residual, ${model.standing}`,
    unit,
    sharesAxis: "residual",
    curves: [residualBand(readings, looks[at].colour), curve(readings, "residual", "residual")],
    levels: levelsOf(readings),
  })),
]);

const form = document.getElementById("accept");
onSubmit(form, async ({ note }) => {
  const body = { name: form.dataset.name, reference: Number(form.dataset.reference), note };
  await ask("references/accept", { method: "POST", body });
  location.reload();
});
