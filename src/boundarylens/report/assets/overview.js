// The feature maps and the data map. A sample on them opens the pair in which it is most at stake.

import { Chart } from "report/chart.js";
import { classColor, pixel, themeColor } from "report/colors.js";
import { currentModel, pairByKey, pairKey, samplesOf } from "report/current.js";
import { ARROWS, byId, canvasById, choices, element, key, percent, whole } from "report/dom.js";
import { hooks } from "report/live_hooks.js";
import { sampleCard, tooltip } from "report/samples.js";
import { announce } from "report/scope.js";
import { openPair } from "report/selectors.js";
import { SELECTION, state, update, watch } from "report/state.js";

const REACH = 30; // pixels from the pointer to the sample that it means
const MOST_KEYS = 16; // a longer legend is folded away
const canvas = canvasById("overview-map");
/** @type {Chart} */
let chart;
let [focused, tapped, isTouch] = [-1, -1, false];

const shown = () => currentModel().overviews[state.overview] ?? currentModel().overviews[0];

/**
 * @param {Chart} chart
 * @param {Overview} map
 */
function drawRegions(chart, { edges, columns, labels, strength, features }) {
  const rows = labels.length / columns;
  const shades = new Map();
  const shade = (/** @type {number} */ cell) => {
    const key = 128 * labels[cell] + strength[cell];
    if (!shades.has(key)) shades.set(key, pixel(classColor(labels[cell]), strength[cell] / 100));
    return shades.get(key);
  };
  chart.raster(edges, [columns, rows], shade, !features);
  drawBoundary(chart, labels, columns, features ? 1 : 0.6, strength);
}

/**
 * The line between cells of different labels, on a grid that fills the chart.
 * @param {Chart} chart
 * @param {Numbers} labels
 * @param {number} columns
 * @param {number} lineWidth
 * @param {Numbers} [strength]
 */
export function drawBoundary(chart, labels, columns, lineWidth, strength) {
  const [{ left, right, top, bottom }, rows] = [chart.box, labels.length / columns];
  const [wide, high, context] = [(right - left) / columns, (bottom - top) / rows, chart.context];
  context.beginPath();
  for (let cell = 0; cell < labels.length; cell++) {
    if (strength && strength[cell] < 4) continue;
    const [x, y] = [left + wide * (cell % columns), bottom - high * Math.floor(cell / columns)];
    if (cell % columns && labels[cell] !== labels[cell - 1]) context.rect(x, y, 0.01, -high);
    if (cell >= columns && labels[cell] !== labels[cell - columns]) context.rect(x, y, wide, 0.01);
  }
  Object.assign(context, { strokeStyle: themeColor("ink"), lineWidth });
  context.stroke();
}

/**
 * @param {Chart} chart
 * @param {Overview} map
 */
function drawSamples(chart, { x, y, label, prediction, nearness, names }) {
  const [context, radius] = [chart.context, Math.min(4, Math.max(1.4, 110 / Math.sqrt(x.length)))];
  const colors = new Map([...new Set(label)].map((index) => [index, classColor(index)]));
  Object.assign(context, { strokeStyle: themeColor("ink"), lineWidth: radius / 2.8 });
  for (let n = 0; n < x.length; n++) {
    context.globalAlpha = 0.25 + 0.75 * (nearness?.[n] ?? 1);
    context.fillStyle = colors.get(label[n]) ?? "";
    context.beginPath();
    context.arc(chart.x(x[n]), chart.y(y[n]), radius, 0, 2 * Math.PI);
    context.fill();
    context.globalAlpha = 1;
    if (label[n] !== prediction[n]) context.stroke();
  }
  for (const [index, across, up] of names)
    chart.label(currentModel().classNames[index], across, up);
}

/** @param {Overview} map */
function describe({ features, notes, label, labels, strength, prediction, nearness }) {
  const { classNames, pairs, isLabelled } = currentModel();
  const opensPair = pairs.length ? ", and click it to open its pair of classes." : ".";
  byId("overview-title").textContent = features
    ? `The decision regions over ${features.join(" and ")}`
    : "All the classes at once";
  byId("overview-note").textContent = [
    features
      ? "The background is the class that the model predicts there."
      : "Samples that the model treats alike lie together, on the colour of the class predicted for them. Distances and areas mean nothing, and empty space is left blank.",
    `A dot has the colour of its ${isLabelled ? "label" : "predicted class"}. Hover for a sample`,
  ]
    .join(" ")
    .concat(hooks.isLive ? ", and click it to ask about it." : opensPair);
  byId("overview-caption").textContent = [
    "Fidelity is the share of samples whose prediction the map shows. It is worth only what it has above that of a map of one colour.",
    ...notes,
  ].join(" ");
  const seen = d3.union(
    label,
    labels.filter((_, cell) => strength[cell] > 0),
  );
  const keys = d3.sort(seen).map((index) => key(classNames[index], classColor(index)));
  if (label.some((own, n) => own !== prediction[n]))
    keys.push(element("li", { className: "note" }, "A ring marks an error."));
  if (nearness) keys.push(element("li", { className: "note" }, "Faint dots are off this slice."));
  const [legend, help, isLong] = [
    byId("overview-legend"),
    byId("overview-help"),
    seen.size > MOST_KEYS,
  ];
  legend.replaceChildren(...keys);
  if (isLong) help.append(legend);
  else help.before(legend);
  byId("overview-keys").textContent = isLong
    ? `, and the colours of its ${whole(seen.size)} classes`
    : "";
}

/**
 * An empty chart with the map's axes.
 * @param {HTMLCanvasElement} canvas
 * @param {Overview} map
 * @param {string} title
 */
export function framed(canvas, { features, categories, edges, marks }, title) {
  const longest = d3.max(categories[1] ?? [], (name) => name.length) ?? 0;
  const left = Math.min(Math.max(70, 26 + 6.5 * longest), 0.4 * canvas.clientWidth);
  const chart = new Chart(canvas, title, features ? { left } : { left: 0, right: 0, bottom: 0 });
  chart.scales(d3.scaleLinear(edges.x, [0, 1]), d3.scaleLinear(edges.y, [0, 1]));
  if (!features) return chart;
  const [across, up] = features;
  return chart.axes(across, up ?? "", { bands: [categories[0], up ? categories[1] : []], marks });
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Overview} map
 * @param {string} title
 */
export function drawMap(canvas, map, title) {
  const chart = framed(canvas, map, title);
  chart.clipped(() => {
    drawRegions(chart, map);
    drawSamples(chart, map);
  });
  return chart;
}

function draw() {
  const [{ overviews }, map] = [currentModel(), shown()];
  const names = overviews.map((each, n) => [n, each.features?.join(" × ") ?? "Data map"]);
  byId("overview-choice").hidden = overviews.length < 2;
  choices("overview-choice", Object.fromEntries(names), String(overviews.indexOf(map)), (n) =>
    update({ overview: Number(n) }),
  );
  const title = `fidelity ${percent(map.fidelity)} (one colour ${percent(map.oneColor)}) · ${whole(map.x.length)} ${samplesOf(map.split)}`;
  chart = drawMap(canvas, map, title);
  focused = -1;
  describe(map);
}

/** The classes between which the sample in focus is decided, if the report can open them. */
function focusedPair() {
  const pair = focused < 0 ? [] : [shown().label[focused], shown().rival[focused]];
  return pairByKey(pairKey(pair)) ? pair : null;
}

/** @param {number} point */
function focus(point) {
  focused = point;
  canvas.style.cursor = (hooks.isLive ? point >= 0 : focusedPair()) ? "pointer" : "";
  if (point < 0) return tooltip(null);
  const [map, { classNames }, corner] = [shown(), currentModel(), canvas.getBoundingClientRect()];
  const sample = {
    index: map.index[point],
    label: classNames[map.label[point]],
    prediction: classNames[map.prediction[point]],
    distance: null,
    logit_gap: map.gap?.[point] ?? null,
    entry: map.entry[point],
  };
  const card = sampleCard(sample, map.split, false);
  tooltip(card, corner.left + chart.x(map.x[point]), corner.top + chart.y(map.y[point]));
}

/** @param {MouseEvent} event */
function point({ offsetX, offsetY }) {
  const { x, y } = shown();
  const away = (/** @type {number} */ n) =>
    Math.hypot(chart.x(x[n]) - offsetX, chart.y(y[n]) - offsetY);
  const nearest = d3.minIndex(x, (_, n) => away(n));
  focus(away(nearest) <= REACH ? nearest : -1);
}

function openFocused() {
  if (hooks.isLive && focused >= 0) return hooks.choose([shown().split, shown().index[focused]]);
  const pair = focusedPair();
  if (!pair) return;
  focus(-1);
  openPair(pair);
}

export function showOverview() {
  watch(["model", "overview"], draw);
  watch(SELECTION, () => announce(byId("overview-notice"), { split: shown().split, last: true }));
  canvas.onpointermove = point;
  canvas.onpointerleave = canvas.onblur = () => focus(-1);
  canvas.onclick = (event) => {
    point(event);
    // A finger cannot hover, so its first tap only shows the sample.
    if (!isTouch || focused === tapped) openFocused();
    tapped = focused;
  };
  canvas.onpointerdown = (event) => {
    isTouch = event.pointerType === "touch";
  };
  canvas.onkeydown = (event) => {
    if (event.key === "Enter") openFocused();
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    // The errors are at the end, so the steps go backward from there.
    const count = shown().x.length;
    focus((Math.max(0, focused) - d3.sum(ARROWS[event.key]) + count) % count);
  };
}
