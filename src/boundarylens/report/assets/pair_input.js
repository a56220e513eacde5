// The pair map's pointer and keyboard: zoom, pan, hover, pin and select.

import { current, hardestFirst, sampleAt } from "report/current.js";
import { ARROWS, canvasById } from "report/dom.js";
import { currentZoom, drawPair } from "report/pair_map.js";
import { sampleCard, tooltip } from "report/samples.js";
import { SELECTION, state, update, watch } from "report/state.js";

const REACH = 12;
const SLIP = 5; // pixels that a pointer may move in what is still a click
const canvas = canvasById("map");
const surface = d3.select(canvas);
/** @type {import("report/chart.js").Chart} */
let chart;
let focused = -1;
/** @type {{corner: number[], x: number, y: number} | null} */
let dragStart = null;
let hasDragged = false;

const plotSize = () => [chart.box.right - chart.box.left, chart.box.bottom - chart.box.top];
const joined = (/** @type {number[]} */ numbers) =>
  numbers.map((each) => Number(each.toPrecision(6))).join(",");

/** @type {import("d3").ZoomBehavior<HTMLCanvasElement, unknown>} */
const zoom = d3.zoom();

// d3 measures from the canvas's corner, in pixels; the state from the plot's, in shares of it.
zoom
  .scaleExtent([0.5, 500])
  .clickDistance(SLIP)
  .wheelDelta((event) => -Math.sign(event.deltaY) * Math.min(0.4, Math.abs(event.deltaY) / 50))
  .filter((event) =>
    event.type === "wheel" ? event.ctrlKey || event.metaKey : state.tool === "pan" && !event.button,
  )
  .on("zoom", ({ transform: { k, x, y } }) => {
    const [width, height] = plotSize();
    update(
      {
        zoom: joined([
          k,
          (x + (k - 1) * chart.box.left) / width,
          (y + (k - 1) * chart.box.top) / height,
        ]),
      },
      "zoom",
    );
  });

function draw() {
  const now = current();
  if (!now || !canvas.clientWidth) return;
  chart = drawPair(now, focused);
  const [[k, right, down], [width, height]] = [currentZoom(), plotSize()];
  const shift = [right * width - (k - 1) * chart.box.left, down * height - (k - 1) * chart.box.top];
  surface.property("__zoom", d3.zoomIdentity.translate(shift[0], shift[1]).scale(k));
}

/** @param {MouseEvent} event */
function nearest({ offsetX, offsetY }) {
  const { x, y } = current()?.projection ?? { x: [], y: [] };
  const [left, top] = [chart.x.invert(offsetX), chart.y.invert(offsetY)];
  const [dx, dy] = [chart.x(1) - chart.x(0), chart.y(1) - chart.y(0)];
  let [best, least] = [-1, REACH ** 2];
  for (let i = 0; i < x.length; i++) {
    const distance = ((x[i] - left) * dx) ** 2 + ((y[i] - top) * dy) ** 2;
    if (distance < least) [best, least] = [i, distance];
  }
  return best;
}

/** @param {number} point */
function focus(point) {
  const now = current();
  if (!now) return;
  const hasMoved = point !== focused;
  focused = point;
  if (hasMoved) draw();
  const { left, top } = canvas.getBoundingClientRect();
  if (point < 0) tooltip(null);
  else
    tooltip(
      sampleCard(sampleAt(now, point), now.splitName),
      left + chart.x(now.projection.x[point]),
      top + chart.y(now.projection.y[point]),
    );
}

function pinFocused() {
  const index = current()?.split.index[focused] ?? -1;
  update({ pin: index === state.pin ? -1 : index });
}

/** @param {number} direction */
function step(direction) {
  const now = current();
  const order = now ? hardestFirst(now, now.split.index.keys()) : [];
  focus(order[Math.max(0, order.indexOf(focused) + direction)] ?? -1);
}

/** @type {Record<string, () => void>} */
const KEYS = {
  "+": () => zoom.scaleBy(surface, 1.5),
  "=": () => zoom.scaleBy(surface, 1.5),
  "-": () => zoom.scaleBy(surface, 1 / 1.5),
  n: () => step(1),
  p: () => step(-1),
  s: () => update({ box: joined(d3.zip(chart.x.domain(), chart.y.domain()).flat()) }),
  Enter: pinFocused,
  Escape: () => update({ box: "", pin: -1 }),
};

export function showPairMap() {
  watch([...SELECTION, "view", "zoom"], () => {
    focused = -1;
    tooltip(null);
  });
  watch([...SELECTION, "view", "zoom", "pin", "box"], draw);
  // A finger that draws a box must not scroll the page.
  watch(["tool"], () => surface.style("touch-action", state.tool === "select" ? "none" : ""));
  surface.call(zoom);
  const place = (/** @type {MouseEvent} */ event) => [
    chart.x.invert(event.offsetX),
    chart.y.invert(event.offsetY),
  ];
  canvas.onpointerdown = (event) => {
    hasDragged = false;
    if (state.tool !== "select") return;
    dragStart = { corner: place(event), x: event.clientX, y: event.clientY };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!dragStart) return focus(nearest(event));
    hasDragged ||= Math.hypot(event.clientX - dragStart.x, event.clientY - dragStart.y) > SLIP;
    if (hasDragged) update({ box: joined([...dragStart.corner, ...place(event)]) }, "box");
  };
  canvas.onpointerup = canvas.onpointercancel = () => {
    dragStart = null;
  };
  canvas.onmouseleave = canvas.onblur = () => focus(-1);
  canvas.onclick = (event) => {
    if (hasDragged) return;
    focus(nearest(event));
    pinFocused();
  };
  canvas.onkeydown = (event) => {
    const arrow = ARROWS[event.key];
    if (event.ctrlKey || event.metaKey || !(arrow || KEYS[event.key])) return;
    event.preventDefault();
    if (arrow)
      zoom.translateBy(
        surface,
        (-40 * arrow[0]) / currentZoom()[0],
        (-40 * arrow[1]) / currentZoom()[0],
      );
    else KEYS[event.key]();
  };
}
