// The confusion matrix and the ranked pairs of the chosen split and checkpoint. Both open a pair.

import { themeColor } from "report/colors.js";
import { confusionNow, rankedPairs } from "report/confusion.js";
import { current, currentModel, pairKey, samplesOf, titleOf } from "report/current.js";
import { ARROWS, button, byId, canvasById, element, percent, row, whole } from "report/dom.js";
import { heatmap } from "report/heatmap.js";
import { announce } from "report/scope.js";
import { canOpen, openPair } from "report/selectors.js";
import { SELECTION, watch } from "report/state.js";

const canvas = canvasById("matrix");
/** @type {import("report/chart.js").Chart} */
let chart;
/** The column and row under the pointer or the keyboard. */
let cursor = [1, 0];

const cursorClasses = () => cursor.map((position) => currentModel().matrixClasses[position]);

function describeCursor() {
  const [{ classNames }, { count, totals }] = [currentModel(), confusionNow()];
  const [predicted, actual] = cursorClasses();
  const closed = predicted !== actual && !canOpen([predicted, actual]);
  byId("matrix-caption").textContent =
    `${whole(count(actual, predicted))} of ${whole(totals[actual])} ${classNames[actual]} predicted as ${classNames[predicted]}` +
    (closed ? ". This pair is not in the report." : ".");
}

function drawMatrix() {
  const [{ matrixClasses: classes, classNames }, { share, split }] = [
    currentModel(),
    confusionNow(),
  ];
  const worst = d3.max(d3.cross(classes, classes, (a, b) => (a === b ? 0 : share(a, b)))) || 1;
  const names = classes.map((index) => classNames[index]);
  const title = `% of each class's ${samplesOf(split)} (row), by prediction`;
  canvas.style.setProperty("--rows", String(classes.length));
  chart = heatmap(canvas, title, names, (r, c) => {
    const own = share(classes[r], classes[c]);
    return {
      strength: r === c ? null : Math.sqrt(own / worst),
      text: own ? (100 * own).toFixed(own < 0.1 ? 1 : 0) : "",
    };
  });
  cursor = cursor.map((position) => Math.min(position, classes.length - 1));
  const open = (current()?.pair.classes ?? [-1]).map((index) => classes.indexOf(index));
  const outlined = open.includes(-1) ? [] : [open, open.toReversed()];
  if (canvas.matches(":focus-visible")) outlined.push(cursor);
  for (const [x, y] of outlined)
    chart.outline([x, y, x + 1, y + 1], themeColor("ink"), classes.length > 30 ? 1 : 2);
  describeCursor();
}

function listPairs() {
  const ranked = rankedPairs();
  const rows = ranked.map(({ classes, errors, rate, low, high, place, isTied }) => {
    const meter = element("span", { className: "meter" });
    meter.style.width = `${(100 * rate) / (ranked[0].rate || 1)}%`;
    const name = canOpen(classes)
      ? button(titleOf(classes), () => openPair(classes))
      : titleOf(classes);
    const range = `${percent(rate)} (${percent(low).slice(0, -2)} to ${percent(high).slice(0, -2)})`;
    const rank = `${place}${isTied ? "=" : ""}`;
    const line = row("td", [rank, name, whole(errors), element("span", {}, range, meter)]);
    line.dataset.pair = pairKey(classes);
    return Object.assign(line, { onclick: () => openPair(classes) });
  });
  const caption = ranked.length
    ? "The confusion rate is the share of the first class that is taken for the second, plus the reverse, so it can reach 200 %. A pair shares its rank (=) with one above it if their intervals overlap."
    : "No class is taken for another here.";
  byId("ranking").replaceChildren(
    element("caption", { className: "note" }, caption),
    row("th", ["Rank", "Pair", "Errors", "Confusion rate"]),
    ...rows,
  );
  announce(byId("matrix-notice"), { split: confusionNow().split });
}

function markOpenPair() {
  const key = pairKey(current()?.pair.classes ?? []);
  for (const line of byId("ranking").querySelectorAll("tr"))
    line.ariaCurrent = String(line.dataset.pair === key);
}

/** @param {MouseEvent} event */
function point(event) {
  const cell = [chart.x.invert(event.offsetX), chart.y.invert(event.offsetY)].map(Math.floor);
  const inside = cell.every(
    (position) => position >= 0 && position < currentModel().matrixClasses.length,
  );
  if (inside) cursor = cell;
  describeCursor();
  return inside;
}

export function showInterference() {
  watch(["model", "split", "epoch"], listPairs);
  watch(SELECTION, markOpenPair);
  watch(SELECTION, drawMatrix);
  canvas.onpointermove = point;
  canvas.onclick = (event) => point(event) && openPair(cursorClasses());
  canvas.onfocus = canvas.onblur = drawMatrix;
  canvas.onkeydown = (event) => {
    if (event.key === "Enter") openPair(cursorClasses());
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    cursor = cursor.map((position, axis) => Math.max(0, position + ARROWS[event.key][axis]));
    drawMatrix();
  };
}
