// The interference matrix and the ranked pairs. Both open a pair.

import { themeColor } from "report/colors.js";
import { current, currentModel, pairByKey, pairKey, titleOf } from "report/current.js";
import { ARROWS, button, byId, canvasById, element, percent, row, whole } from "report/dom.js";
import { heatmap } from "report/heatmap.js";
import { update, watch } from "report/state.js";

const canvas = canvasById("matrix");
/** @type {import("report/chart.js").Chart} */
let chart;
/** The column and row under the pointer or the keyboard. */
let cursor = [1, 0];

/** @param {number[]} classes */
export function openPair(classes) {
  if (!pairByKey(pairKey(classes))) return;
  update({ pair: pairKey(classes), pin: -1, box: "", zoom: "1,0,0" });
  byId("pair").scrollIntoView();
}

function describeCursor() {
  const { matrix, classNames } = currentModel();
  const [predicted, actual] = cursor.map((position) => matrix.classes[position]);
  const count = matrix.counts[cursor[1] * matrix.classes.length + cursor[0]];
  const closed = predicted !== actual && !pairByKey(pairKey([predicted, actual]));
  byId("matrix-caption").textContent =
    `${whole(count)} of ${whole(matrix.totals[cursor[1]])} ${classNames[actual]} predicted as ${classNames[predicted]}` +
    (closed ? ". This pair is not in the report." : ".");
}

function drawMatrix() {
  const { matrix, classNames } = currentModel();
  const size = matrix.classes.length;
  const share = (/** @type {number} */ r, /** @type {number} */ c) =>
    matrix.counts[r * size + c] / matrix.totals[r];
  const worst =
    d3.max(d3.cross(d3.range(size), d3.range(size), (r, c) => (r === c ? 0 : share(r, c)))) || 1;
  const names = matrix.classes.map((index) => classNames[index]);
  chart = heatmap(canvas, "% of each true class (row), by prediction", names, (r, c) => ({
    strength: r === c ? null : Math.sqrt(share(r, c) / worst),
    text: share(r, c) ? (100 * share(r, c)).toFixed(share(r, c) < 0.1 ? 1 : 0) : "",
  }));
  cursor = cursor.map((position) => Math.min(position, size - 1));
  const [a, b] = (current()?.pair.classes ?? []).map((index) => matrix.classes.indexOf(index));
  const outlined = [
    ...(a >= 0 && b >= 0
      ? [
          [a, b],
          [b, a],
        ]
      : []),
    ...(canvas.matches(":focus-visible") ? [cursor] : []),
  ];
  for (const [x, y] of outlined) {
    chart.line(
      [
        [x, y],
        [x + 1, y],
        [x + 1, y + 1],
        [x, y + 1],
        [x, y],
      ],
      themeColor("ink"),
      size > 30 ? 1 : 2,
    );
  }
  describeCursor();
}

function listPairs() {
  const { ranked } = currentModel();
  const rows = ranked.map(({ indices, errors, rate, low, high }) => {
    const meter = element("span", { className: "meter" });
    meter.style.width = `${(100 * rate) / (ranked[0].rate || 1)}%`;
    const name = pairByKey(pairKey(indices))
      ? button(titleOf(indices), () => openPair(indices))
      : titleOf(indices);
    const range = `${percent(rate)} (${percent(low).slice(0, -2)} to ${percent(high).slice(0, -2)})`;
    const line = row("td", [name, whole(errors), element("span", {}, range, meter)]);
    line.dataset.pair = pairKey(indices);
    return Object.assign(line, { onclick: () => openPair(indices) });
  });
  byId("ranking").replaceChildren(row("th", ["Pair", "Errors", "Both error rates added"]), ...rows);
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
    (position) => position >= 0 && position < currentModel().matrix.classes.length,
  );
  if (inside) cursor = cell;
  describeCursor();
  return inside;
}

const openCursor = () =>
  openPair(cursor.map((position) => currentModel().matrix.classes[position]));

export function showInterference() {
  watch(["model"], listPairs);
  watch(["model", "pair"], markOpenPair);
  watch(["model", "pair"], drawMatrix);
  canvas.onpointermove = point;
  canvas.onclick = (event) => point(event) && openCursor();
  canvas.onfocus = canvas.onblur = drawMatrix;
  canvas.onkeydown = (event) => {
    if (event.key === "Enter") openCursor();
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    cursor = cursor.map((position, axis) => Math.max(0, position + ARROWS[event.key][axis]));
    drawMatrix();
  };
}
