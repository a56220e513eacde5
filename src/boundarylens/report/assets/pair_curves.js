// The numbers that move with the timeline: the spectrum, explained variance and complexity.

import { Chart, scaleOver } from "report/chart.js";
import { seriesColor, themeColor } from "report/colors.js";
import { current, scopeOf } from "report/current.js";
import { byId, canvasById, element, percent, short } from "report/dom.js";
import { announce } from "report/scope.js";
import { SELECTION, watch } from "report/state.js";

/** @typedef {import("report/current.js").Current} Current */

const ORDINALS = ["first", "second", "third"];
const FLOOR = 1e-12;

/** @type {[string, (value: number) => string, string][]} */
const COMPLEXITY = [
  ["overlap", percent, "Samples whose ten nearest neighbours are mostly of the other class."],
  ["separation", short, "The distance between the centres, in units of the classes' spread."],
  ["cluster_size", short, "A class's RMS distance from its centre; the mean of the two."],
  ["ambiguity", percent, "Cells whose probability is between 0.1 and 0.9."],
  ["nonlinearity", percent, "Cells that the best straight line gets wrong."],
  [
    "fidelity",
    percent,
    "Samples at which the map agrees with the model; in brackets, a map of one colour.",
  ],
];

/** @param {Current} now */
function drawSpectrum({ pair, position, firstTrained }) {
  const { eigenvalues, spectrum } = pair.measures[position];
  const all = pair.measures.slice(firstTrained).map((each) => each.eigenvalues);
  const top = d3.max(all, (values) => values[0]) || 1;
  const bottom = Math.max(FLOOR * top, d3.min(all, (values) => values.at(-1)) ?? 0);
  const chart = new Chart(canvasById("spectrum"), "Spectrum of the training features", {
    left: 64,
  });
  chart.scales(scaleOver([1, eigenvalues.length]), d3.scaleLog([bottom / 4, top * 4], [0, 1]));
  chart.axes("component", "eigenvalue", {
    wholeX: true,
    formatY: (value) => (value < 1e-4 || value > 1e5 ? value.toExponential() : short(value)),
  });
  const points = Array.from(eigenvalues, (value, n) => [n + 1, Math.max(value, bottom / 100)]);
  chart.clipped(() => {
    chart.line(points, themeColor("accent"));
    chart.dot(points[0][0], points[0][1], 3, { fill: themeColor("accent") });
  });
  byId("spectrum-caption").textContent =
    `${rankOf(spectrum.rank, eigenvalues.length, pair.splits.train.total)} Weighted by their size, about ${short(spectrum.effective_rank)} of them count (the effective rank). A steep fall means that few directions carry the pair.`;
}

/**
 * @param {number | null} rank
 * @param {number} width
 * @param {number} samples
 */
function rankOf(rank, width, samples) {
  if (rank === null) return `The ${width} directions have no rank in half precision.`;
  if (rank >= samples && samples < width)
    return `The pair has fewer samples (${samples}) than directions (${width}), so its rank only counts the samples.`;
  return `The features use ${rank} of their ${width} directions (their rank).`;
}

/**
 * Curves over the epochs, with a mark at the checkpoint on show.
 * @param {Chart} chart
 * @param {Current} now
 * @param {number[][]} curves
 * @param {(value: number) => string} [formatY]
 */
function overTraining(chart, { checkpoints, position, firstTrained }, curves, formatY) {
  const epochs = checkpoints.map((each) => each.epoch);
  chart.scales(
    scaleOver(epochs, 0.03),
    scaleOver(
      curves.flatMap((curve) => curve.slice(firstTrained)),
      0.1,
    ),
  );
  chart.axes("epoch", "", { formatY });
  chart.clipped(() => {
    chart.line(
      chart.y.domain().map((y) => [epochs[position], y]),
      themeColor("line"),
      2,
    );
    curves.forEach((curve, n) => {
      chart.line(d3.zip(epochs, curve), seriesColor(n));
      chart.dot(epochs[position], curve[position], 3.5, { fill: seriesColor(n) });
    });
  });
}

/** @param {Current} now */
function drawVariance(now) {
  const { explained_variance: variances, first_component_accuracy: alone } =
    now.pair.measures[now.position].spectrum;
  const chart = new Chart(canvasById("variance"), "Explained variance", { top: 42 });
  chart.legend(variances.map((value, n) => [`${ORDINALS[n]} ${short(value)}`, seriesColor(n)]));
  if (now.pair.measures.length > 1) {
    overTraining(
      chart,
      now,
      variances.map((_, n) => now.pair.measures.map((each) => each.spectrum.explained_variance[n])),
    );
  } else {
    chart.scales(
      d3.scaleLinear([0.5, 3.5], [0, 1]),
      d3.scaleLinear([0, 1.05 * variances[0] || 1], [0, 1]),
    );
    chart.axes("component", "variance", { wholeX: true });
    variances.forEach((value, n) => {
      chart.line(
        [
          [n + 1, 0],
          [n + 1, value],
        ],
        seriesColor(n),
        36,
      );
    });
  }
  byId("variance-caption").textContent =
    `A threshold on the first component alone sorts ${percent(alone)} of the pair.`;
}

/** @param {Current} now */
function drawComplexity(now) {
  for (const [key, format] of COMPLEXITY) {
    const curveOf = (/** @type {string} */ name) =>
      now.pair.measures.map((each) => d3.mean([each.complexity[name]].flat()) ?? 0);
    const curve = curveOf(key);
    const blank =
      key === "fidelity" ? ` (${percent(curveOf("one_color_fidelity")[now.position])})` : "";
    const title = `Training ${key.replace("_", " ")}: ${format(curve[now.position])}${blank}`;
    const canvas = Object.assign(canvasById(key), { ariaLabel: title });
    const chart = new Chart(canvas, title, { left: 44 });
    if (curve.length > 1)
      overTraining(chart, now, [curve], format === percent ? d3.format(".3~%") : undefined);
  }
}

export function showPairCurves() {
  const tile = (/** @type {string} */ id, /** @type {string} */ note) =>
    element("figure", {}, element("canvas", { id, role: "img" }), element("figcaption", {}, note));
  byId("complexity").append(...COMPLEXITY.map(([key, , note]) => tile(key, note)));
  watch(SELECTION, () => {
    const now = current();
    byId("measures").hidden = !now?.pair.measures.length;
    if (!now?.pair.measures.length) return;
    announce(byId("measures-notice"), { ...scopeOf(now), split: "train" });
    byId("complexity").classList.toggle("still", now.pair.measures.length === 1);
    for (const draw of [drawSpectrum, drawVariance, drawComplexity]) draw(now);
  });
}
