// The fragmentation and margin distributions, and the reproducibility matrix.

import { Chart, scaleOver } from "report/chart.js";
import { seriesColor } from "report/colors.js";
import { report } from "report/data.js";
import { byId, canvasById, row, withInterval } from "report/dom.js";
import { heatmap } from "report/heatmap.js";
import { watch } from "report/state.js";

const BINS = 20;

/**
 * @param {"fragmentation" | "margin"} id
 * @param {string} title
 * @param {string} across
 */
function drawDistribution(id, title, across) {
  const scores = report[id];
  const [least = 0, most = 1] = d3.extent(scores.flatMap((score) => score.values));
  const counts = id === "fragmentation";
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
  const chart = new Chart(canvasById(id), title, { top: 42 });
  chart.scales(
    scaleOver([start, start + bins.length * width], 0.02),
    d3.scaleLinear([0, 1.08 * Math.max(...shares.flat())], [0, 1]),
  );
  chart.axes(across, counts ? "share of planes" : "share of samples", {
    wholeX: counts,
    formatY: d3.format(".0%"),
  });
  chart.legend(scores.map((score, n) => [score.name, seriesColor(n)]));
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

function listScores() {
  const { comparison: found, fragmentation, margin } = report;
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
    ...fragmentation.map((score) => ["fragmentation", score.name, withInterval(score)]),
    ...margin.map((score) => ["margin", score.name, withInterval(score)]),
    ...cells.map(([r, c]) => ["reproducibility", ...agreement(r, c)]),
  ];
  byId("score-table").replaceChildren(
    row("th", ["Score", "Of", "Value (95 % interval)"]),
    ...rows.map((each) => row("td", each)),
  );
}

export function showScores() {
  byId("scores").hidden = !report.fragmentation.length;
  byId("comparison-part").hidden = !report.comparison;
  if (!report.fragmentation.length) return;
  listScores();
  watch([], () => {
    drawDistribution("fragmentation", "Fragmentation", "regions on a plane");
    drawDistribution("margin", "Margins", "L2 distance in data space");
    if (report.comparison) drawComparison(report.comparison);
  });
}
