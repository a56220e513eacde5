// The pictures that follow the threshold's slider.

import { Chart } from "report/chart.js";
import { classColor, pixel, seriesColor, themeColor } from "report/colors.js";
import { canvasById } from "report/dom.js";
import { drawBoundary, framed } from "report/overview.js";
import { outcomes, share } from "report/threshold_rules.js";

const LINEAR_FROM = 0.05; // where half of the class lies below this, the axis is logarithmic
const MOST_DOTS = 750; // of the class, and as many of the rest
const wholePercent = (/** @type {number} */ value) => `${Math.round(100 * value)} %`;

/**
 * Two lines with their bands, and a mark at the chosen threshold.
 * @param {string} id
 * @param {string} title
 * @param {ThresholdCurve} curve
 * @param {number} position
 * @param {Record<string, Interval[]>} lines
 * @param {import("report/chart.js").Scale} y
 */
function drawAlong(id, title, curve, position, lines, y) {
  const { thresholds, name } = curve;
  const chart = new Chart(canvasById(id), title, { top: 48, left: 58, right: 16 });
  chart.legend(Object.keys(lines).map((text, n) => [text, seriesColor(n)]));
  const middle = outcomes(curve).findIndex(({ found, members }) => 2 * found < members);
  const isLow = middle >= 0 && thresholds[middle] < LINEAR_FROM && thresholds[0] < 0.01;
  const first = Math.floor(Math.log10(thresholds[0]));
  chart.scales(isLow ? d3.scaleLog([10 ** first, 1], [0, 1]) : d3.scaleLinear(), y);
  const decades = d3.range(first, 1).map((power) => Number(`1e${power}`));
  const isShare = y.domain()[1] === 1;
  const counts = [0, 10, 100, 1e3, 1e4, 1e5, 1e6].filter((each) => each <= y.domain()[1]);
  chart.axes(`threshold on the probability of ${name}`, isShare ? "" : "samples", {
    formatY: wholePercent,
    marks: [
      isLow ? decades.map((each) => [each, String(each)]) : null,
      isShare ? null : counts.map((each) => [each, d3.format(",")(each)]),
    ],
  });
  for (const [n, values] of Object.values(lines).entries()) {
    const known = values.flatMap((each, at) =>
      Number.isNaN(each.value) ? [] : [{ ...each, x: thresholds[at] }],
    );
    const edge = (/** @type {keyof Interval} */ key) => known.map((each) => [each.x, each[key]]);
    chart.line([...edge("low"), ...edge("high").reverse()], "#0000");
    Object.assign(chart.context, { fillStyle: seriesColor(n), globalAlpha: 0.2 }).fill();
    chart.context.globalAlpha = 1;
    chart.line(edge("value"), seriesColor(n));
    chart.dot(thresholds[position], values[position].value, 4, { fill: seriesColor(n) });
  }
  chart.line(
    y.domain().map((end) => [thresholds[position], end]),
    themeColor("ink"),
    1,
  );
}

/**
 * @param {ThresholdCurve} curve
 * @param {number} position
 */
export function drawCurves(curve, position) {
  const all = outcomes(curve);
  const rates = {
    recall: all.map(({ found, members }) => share(found, members)),
    precision: all.map(({ found, wrong }) => share(found, found + wrong)),
  };
  drawAlong("threshold-rates", "Recall and precision", curve, position, rates, d3.scaleLinear());
  /** @type {(hits: number, count: number) => Interval} */
  const counted = (hits, count) => {
    const { low, high } = share(hits, count);
    return { value: hits, low: count * low, high: count * high };
  };
  const errors = {
    missed: all.map(({ found, members }) => counted(members - found, members)),
    "wrongly included": all.map(({ wrong, others }) => counted(wrong, others)),
  };
  const most = Math.max(10, ...Object.values(errors).flatMap((line) => line.map((e) => e.high)));
  const y = d3.scaleSymlog([0, most], [0, 1]).constant(5);
  drawAlong("threshold-errors", "Errors of each kind", curve, position, errors, y);
}

/** @param {ThresholdCurve} curve */
export function drawCalibration({ calibration, name }) {
  const margins = { left: 62, right: 16 };
  const chart = new Chart(canvasById("threshold-calibration"), "Calibration", margins);
  chart.scales(d3.scaleLinear(), d3.scaleLinear());
  chart.axes(`mean probability of ${name}`, "share in that class", { formatY: wholePercent });
  chart.line(d3.zip([0, 1], [0, 1]), themeColor("muted"), 1);
  chart.line(calibration, seriesColor(2));
  for (const [probability, value, low, high] of calibration) {
    chart.line(d3.zip([probability, probability], [low, high]), seriesColor(2), 1);
    chart.dot(probability, value, 3.5, { fill: seriesColor(2) });
  }
}

/**
 * @param {Overview} overview
 * @param {ThresholdCurve} curve
 * @param {number} position
 * @param {string} restColor
 */
export function drawMap(overview, { map, index, name }, position, restColor) {
  if (!map) return;
  const canvas = canvasById("threshold-map");
  const chart = framed(canvas, overview, `Where ${name} is predicted`);
  const [inside, colors] = [map.levels.map((e) => +(e > position)), [restColor, classColor(index)]];
  const shades = [pixel(colors[0], 0.12), pixel(colors[1], 0.3)];
  const { x, y, label, nearness, edges } = overview;
  // The errors come last, so a stride keeps their share.
  const drawn = [false, true].flatMap((isMember) => {
    const own = d3.range(x.length).filter((n) => (label[n] === index) === isMember);
    return own.filter((_, n) => n % Math.ceil(own.length / MOST_DOTS) === 0);
  });
  canvas.dataset.inside = String(d3.mean(inside));
  chart.clipped(() => {
    chart.raster(
      edges,
      [map.columns, inside.length / map.columns],
      (n) => shades[inside[n]],
      false,
    );
    for (const n of drawn) {
      chart.context.globalAlpha = 0.25 + 0.75 * (nearness?.[n] ?? 1);
      chart.dot(x[n], y[n], 2.2, { fill: colors[+(label[n] === index)] });
    }
    chart.context.globalAlpha = 1;
    drawBoundary(chart, inside, map.columns, 1.4);
  });
}
