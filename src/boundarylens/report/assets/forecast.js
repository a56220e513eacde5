// Training overlap against test confusion, a point for each pair.

import { Chart, scaleOver } from "report/chart.js";
import { themeColor } from "report/colors.js";
import { currentModel, titleOf } from "report/current.js";
import { byId, canvasById, menu, withInterval } from "report/dom.js";
import { tooltip } from "report/samples.js";
import { state, update, watch } from "report/state.js";

function draw() {
  const forecasts = currentModel().forecasts.filter((each) => each.value !== null);
  byId("forecast-part").hidden = !forecasts.length;
  if (!forecasts.length) return;
  const headline = forecasts.findIndex((each) => each.headline);
  const position = forecasts[state.forecast] ? state.forecast : headline;
  const { pairs, training, confusion, value, low, high } = forecasts[position];
  menu(
    "forecast-choice",
    forecasts.map((each) => each.label),
    position,
    (forecast) => update({ forecast }),
  );
  const canvas = canvasById("forecast");
  const chart = new Chart(
    canvas,
    `Rank correlation ${withInterval({ value: value ?? 0, low, high })}`,
  );
  const [x, y] = [training, confusion].map((shares) => shares.map((share) => 100 * share));
  chart
    .scales(scaleOver(x), scaleOver(y))
    .axes("overlap on training samples (%)", "test confusion (%)");
  for (const n of pairs.keys()) chart.dot(x[n], y[n], 4, { fill: themeColor("accent") });
  byId("forecast-caption").textContent =
    `Each of the ${pairs.length} points is a pair; hover for its name. A rising cloud means that pairs still mixed in training end up confused at test time.`;
  canvas.onpointermove = (event) => {
    const distance = (/** @type {number} */ n) =>
      Math.hypot(chart.x(x[n]) - event.offsetX, chart.y(y[n]) - event.offsetY);
    const nearest = d3.least(pairs.keys(), distance) ?? 0;
    tooltip(distance(nearest) < 12 ? titleOf(pairs[nearest]) : null, event.clientX, event.clientY);
  };
  canvas.onpointerleave = () => tooltip(null);
}

export const showForecast = () => watch(["model", "forecast"], draw);
