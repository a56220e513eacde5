// Training overlap against test confusion, a point for each pair.

import { Chart, scaleOver } from "report/chart.js";
import { themeColor } from "report/colors.js";
import {
  current,
  currentModel,
  currentPosition,
  epochAt,
  pairKey,
  titleOf,
} from "report/current.js";
import { ARROWS, byId, canvasById, choices, withInterval } from "report/dom.js";
import { tooltip } from "report/samples.js";
import { announce } from "report/scope.js";
import { openPair } from "report/selectors.js";
import { update, watch } from "report/state.js";

const [REACH, NAMED, LISTED] = [12, 8, 6];
const canvas = canvasById("forecast");
/** @type {Chart} */
let chart;
/** The pairs that fall on one place, the most confused first. @type {{x: number, y: number, pairs: Span[]}[]} */
let spots = [];
let focused = -1;

function chosen() {
  const forecasts = currentModel().forecasts.filter((each) => each.value !== null);
  const wanted = currentModel().checkpoints[currentPosition()]?.epoch ?? 0;
  const shown = d3.least(forecasts, ({ epoch }) => Math.abs((epoch ?? 0) - wanted));
  return { forecasts, shown };
}

/** @param {Forecast} forecast */
function gather({ pairs, training, confusion }) {
  const [x, y] = [training.map((share) => 100 * share), confusion.map((rate) => 100 * rate)];
  chart.scales(scaleOver(x, 0.08), scaleOver(y, 0.08));
  const place = (/** @type {number} */ n) =>
    [chart.x(x[n]), chart.y(y[n])].map((pixels) => Math.round(pixels / 6)).join();
  const groups = d3.groups(
    d3.sort(pairs.keys(), (n) => -y[n]),
    place,
  );
  return groups.map(([, own]) => ({ x: x[own[0]], y: y[own[0]], pairs: own.map((n) => pairs[n]) }));
}

/** Names the most confused pairs, wherever a name does not cover another. */
function nameSpots() {
  const [taken, middle] = [/** @type {number[][]} */ ([]), (chart.box.left + chart.box.right) / 2];
  for (const spot of spots.slice(0, NAMED).filter(({ pairs }) => pairs.length === 1)) {
    const [x, y] = [chart.x(spot.x), chart.y(spot.y)];
    if (taken.some(([a, b]) => Math.abs(a - x) < 300 && Math.abs(b - y) < 14)) continue;
    taken.push([x, y]);
    const align = x > middle ? "right" : "left";
    const style = { color: themeColor("ink"), room: middle - chart.box.left };
    chart.text(titleOf(spot.pairs[0]), x + (x > middle ? -10 : 10), y, { ...style, align });
  }
}

function draw() {
  const { forecasts, shown } = chosen();
  byId("forecast-part").hidden = !shown;
  if (!shown) return;
  const { epoch, value, low, high } = shown;
  const epochs = Object.fromEntries(forecasts.map((each) => [each.epoch, `epoch ${each.epoch}`]));
  byId("forecast-choice").hidden = forecasts.length < 2;
  choices("forecast-choice", epochs, String(epoch), (own) => {
    const position = currentModel().checkpoints.findIndex((each) => each.epoch === Number(own));
    update({ epoch: epochAt(position) });
  });
  announce(byId("forecast-notice"), { epoch: epoch ?? undefined });
  const when = epoch === null ? "" : ` at epoch ${epoch}`;
  chart = new Chart(canvas, `Rank correlation ${withInterval({ value: value ?? 0, low, high })}`);
  spots = gather(shown);
  chart.axes(`overlap of the training samples${when} (%)`, "confusion rate on test samples (%)");
  const open = pairKey(current()?.pair.classes ?? []);
  for (const [n, { x, y, pairs }] of spots.entries()) {
    const isMarked = n === focused || pairs.some((pair) => pairKey(pair) === open);
    const stroke = isMarked ? themeColor("ink") : undefined;
    const radius = pairs.length > 1 ? 4 + 3 * String(pairs.length).length : 4.5;
    chart.dot(x, y, radius, { fill: themeColor("accent"), stroke });
  }
  for (const { x, y, pairs } of spots.filter((spot) => spot.pairs.length > 1))
    chart.text(String(pairs.length), chart.x(x), chart.y(y) + 0.5, {
      align: "center",
      size: 9.5,
      color: themeColor("card"),
    });
  nameSpots();
  byId("forecast-caption").textContent =
    `Each dot is one of ${shown.pairs.length} pairs, or carries the number of those that share its place. Overlap is the share of a pair's training samples that lie among the other class. A rising cloud means that pairs still mixed in training end up confused. Hover or use the arrow keys for names, and click or press Enter to open a pair.`;
}

/** @param {number} spot */
function focus(spot) {
  const hasMoved = spot !== focused;
  focused = spot;
  if (hasMoved) draw();
  if (!spots[spot]) return tooltip(null);
  const [{ x, y, pairs }, corner] = [spots[spot], canvas.getBoundingClientRect()];
  const more = pairs.length > LISTED ? `, and ${pairs.length - LISTED} more` : "";
  const text = pairs.slice(0, LISTED).map(titleOf).join(", ") + more;
  tooltip(text, corner.left + chart.x(x), corner.top + chart.y(y));
}

/** @param {MouseEvent} event */
function point({ offsetX, offsetY }) {
  const away = spots.map(({ x, y }) => Math.hypot(chart.x(x) - offsetX, chart.y(y) - offsetY));
  focus(Math.min(...away) < REACH ? d3.minIndex(away) : -1);
}

const openFocused = () => spots[focused] && openPair(spots[focused].pairs[0]);

export function showForecast() {
  watch(["model", "epoch", "pair"], draw);
  canvas.onpointermove = point;
  canvas.onpointerleave = canvas.onblur = () => focus(-1);
  canvas.onclick = (event) => {
    point(event);
    openFocused();
  };
  canvas.onkeydown = (event) => {
    if (event.key === "Enter") openFocused();
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    focus(Math.max(0, Math.min(spots.length - 1, focused + d3.sum(ARROWS[event.key]))));
  };
}
