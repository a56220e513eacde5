// Each measure's distribution, and the reproducibility matrix.

import { Chart, scaleOver } from "report/chart.js";
import { seriesColor } from "report/colors.js";
import { report } from "report/data.js";
import { byId, canvasById, element, row, withInterval } from "report/dom.js";
import { heatmap } from "report/heatmap.js";
import { announce } from "report/scope.js";
import { SELECTION, watch } from "report/state.js";

const BINS = 20;

/** @param {Measure} measure */
function drawDistribution({ name, title, unit, over, scores: all }) {
  // One model's parts are set against each other, and several models as wholes.
  const [parts, wholes] = [true, false].map((kind) => all.filter(({ isPart }) => isPart === kind));
  const scores = wholes.length === 1 && parts.length ? parts : wholes;
  const [least = 0, most = 1] = d3.extent(scores.flatMap((score) => score.values));
  const counts = scores.every((score) => score.values.every(Number.isInteger));
  const width = counts ? Math.ceil((most - least + 1) / (2 * BINS)) : (most - least) / BINS || 1;
  const start = counts ? least - 0.5 : least;
  const bins = d3.range(Math.floor((most - start) / width) + 1);
  const shares = scores.map(({ values }) => {
    const tally = d3.rollup(
      values,
      (inside) => inside.length / values.length,
      (value) => Math.floor((value - start) / width),
    );
    return bins.map((bin) => tally.get(bin) ?? 0);
  });
  const chart = new Chart(canvasById(name), title[0].toUpperCase() + title.slice(1), { top: 42 });
  chart.legend(scores.map((score, n) => [score.name, seriesColor(n)]));
  chart.scales(
    scaleOver([start, start + bins.length * width], 0.02),
    d3.scaleLinear([0, 1.08 * Math.max(...shares.flat())], [0, 1]),
  );
  chart.axes(unit, `share of ${over}`, {
    wholeX: counts,
    formatY: d3.format(".0%"),
  });
  chart.clipped(() => {
    scores.forEach(({ low, high }, n) => {
      chart.context.fillStyle = `${seriesColor(n)}30`;
      chart.context.fillRect(chart.x(low), 0, chart.x(high) - chart.x(low), chart.height);
      const steps = bins.flatMap((bin) =>
        [bin, bin + 1].map((edge) => [start + edge * width, shares[n][bin]]),
      );
      chart.line([[start, 0], ...steps, [start + bins.length * width, 0]], seriesColor(n));
    });
  });
}

/** @param {NonNullable<Report["comparison"]>} comparison */
function drawComparison({ names, matrix }) {
  heatmap(canvasById("comparison"), "Reproducibility", names, (r, c) => ({
    strength: r === c ? null : matrix[r][c] ** 3,
    text: r === c ? "" : matrix[r][c].toFixed(3),
  }));
}

/** @param {Measure} measure */
function differences({ name, title, over }) {
  return report.differences
    .filter(({ measure }) => measure === name)
    .map((each) => {
      const verdict = each.real ? "a real difference" : "no clear difference";
      const value = `${withInterval(each)} on the same ${over}: ${verdict}`;
      return [title, `${each.model} minus ${each.minus}`, value];
    });
}

function listScores() {
  const { comparison: found, measures } = report;
  const cells = d3
    .cross(found?.names.keys() ?? [], found?.names.keys() ?? [])
    .filter(([r, c]) => r < c);
  const agreement = (/** @type {number} */ r, /** @type {number} */ c) =>
    found
      ? [
          `${found.names[r]} / ${found.names[c]}`,
          withInterval({ value: found.matrix[r][c], low: found.low[r][c], high: found.high[r][c] }),
        ]
      : [];
  const rows = [
    ...measures.flatMap((measure) => [
      ...measure.scores.map((score) => [measure.title, score.name, withInterval(score)]),
      ...differences(measure),
    ]),
    ...cells.map(([r, c]) => ["reproducibility", ...agreement(r, c)]),
  ];
  byId("score-table").replaceChildren(
    row("th", ["Score", "Of", "Value (95 % interval)"]),
    ...rows.map((each) => row("td", each)),
  );
}

export function showScores() {
  byId("scores").hidden = !report.measures.length;
  byId("comparison-part").hidden = !report.comparison;
  for (const { name, title, description, centre } of report.measures) {
    const caption = element(
      "figcaption",
      {},
      `${description} The band is the interval of the ${centre}.`,
    );
    const canvas = element("canvas", { id: name, role: "img", ariaLabel: title });
    byId("comparison-part").before(element("figure", {}, canvas, caption));
  }
  listScores();
  watch(SELECTION, () => announce(byId("scores-notice"), { last: true }));
  watch([], () => {
    report.measures.forEach(drawDistribution);
    if (report.comparison) drawComparison(report.comparison);
  });
}
