// The plane through any three samples: it sharpens, zooms, and asks the models at any point.

import { classColor } from "report/colors.js";
import { ARROWS, byId, element, key, plain, whole } from "report/dom.js";
import { addSaveButton } from "report/download.js";
import { answerNode, nameOf, samplesIn } from "report/live_cards.js";
import { ask, Channel, complain, form, modelNumber, offers } from "report/live_link.js";
import { drawRegions, inputAt } from "report/planes.js";
import { announce } from "report/scope.js";
import { numbersIn, SELECTION, state, update, watch } from "report/state.js";

const channel = new Channel("ask-plane-status", "The plane");
/** @type {PlaneAnswer | null} */
let found = null;
/** @type {import("report/chart.js").Chart[]} */
let charts = [];
/** The place being inspected, as shares of the whole plane. */
let cursor = [0.5, 0.45];
let [through, isHeld, isAsking, answered] = ["", false, false, ""];

/** The left, the bottom and the side of what is in view, as shares of the whole plane. */
const currentWindow = () => numbersIn(state.window, 3) ?? [0, 0, 1];
const asked = () => ({ model: modelNumber(), anchors: samplesIn(state.anchors) });

/**
 * From shares of the whole plane to its own units.
 * @param {PlaneAnswer} answer
 * @param {number} axis
 */
const inUnits = ({ whole }, axis) => d3.scaleLinear([0, 1], whole[axis]);

/** @param {PlaneAnswer} answer What each model's picture shows under the cursor. */
function fromPictures({ plane: { grid, maps, classNames }, window: [left, bottom, side] }) {
  const [column, row] = [cursor[0] - left, cursor[1] - bottom].map((share) =>
    Math.round(Math.max(0, Math.min(1, share / side)) * (grid.size - 1)),
  );
  return maps.map(({ title, labels }) => {
    const index = labels[row * grid.size + column];
    return answerNode({ model: title, prediction: [index, classNames[index]], leading: [] });
  });
}

function markIfStale() {
  const { classList, dataset } = byId("ask-point");
  classList.toggle("is-stale", form === "live" && dataset.at !== cursor.join());
}

/** One request at a time. The last is for the place where the pointer has come to rest. */
async function askAtCursor() {
  const wanted = () => ({ ...asked(), at: cursor });
  const request = wanted();
  const text = JSON.stringify(request);
  if (isAsking || !found || text === answered) return;
  [isAsking, answered] = [true, text];
  byId("ask-point-status").replaceChildren();
  await ask({ action: "point", request }, "The point", (/** @type {SampleAnswer} */ own) => {
    if (JSON.stringify({ ...wanted(), at: request.at }) !== text) return;
    byId("ask-point").replaceChildren(...(own.answers ?? []).map(answerNode));
    byId("ask-point").dataset.at = request.at.join();
    markIfStale();
  }).catch((error) => complain("ask-point-status", "The point", error));
  isAsking = false;
  askAtCursor();
}

function draw() {
  if (!found || byId("ask-plane").hidden) return;
  const [answer, [left, bottom, side]] = [found, currentWindow()];
  const { plane } = answer;
  const [x, y] = [left, bottom].map(
    (start, axis) => /** @type {Span} */ ([start, start + side].map(inUnits(answer, axis))),
  );
  const at = cursor.map((share, axis) => inUnits(answer, axis)(share));
  charts = [...byId("ask-plane-maps").querySelectorAll("canvas")].map((canvas, n) =>
    drawRegions(canvas, plane, plane.maps[n], at, { ...plane.grid, x, y }),
  );
  byId("ask-blend").replaceChildren(...inputAt(plane, at));
  if (form === "saved") byId("ask-point").replaceChildren(...fromPictures(answer));
  else askAtCursor();
}

/** @param {number[]} place */
function inspect(place) {
  const [left, bottom, side] = currentWindow();
  cursor = [left, bottom].map((low, axis) => Math.max(low, Math.min(low + side, place[axis])));
  markIfStale();
  draw();
}

/**
 * The place under the cursor stays where it is.
 * @param {number} factor
 * @param {string} gesture
 */
function zoomBy(factor, gesture = "") {
  if (form !== "live") return;
  const [[left, bottom, side], [closest, farthest]] = [currentWindow(), offers.zoom];
  const next = Math.max(closest, Math.min(farthest, side / factor));
  const corner = [left, bottom].map((low, n) => cursor[n] - ((cursor[n] - low) * next) / side);
  const kept = corner.map((low) => Math.max(-farthest, Math.min(farthest, low)));
  update({ window: [...kept.map((each) => Number(each.toFixed(9))), next].join() }, gesture);
}

/** @type {Record<string, number>} */
const ZOOM_KEYS = { "+": 2, "=": 2, "-": 0.5 };

/**
 * @param {Regions} regions
 * @param {number} position
 */
function panel({ title }, position) {
  const canvas = element("canvas", {
    id: `ask-plane-${position}`,
    tabIndex: 0,
    role: "application",
    ariaLabel: `Decision regions of ${title}. The arrow keys move the point, and + and - zoom.`,
  });
  const follow = (/** @type {MouseEvent} */ { offsetX, offsetY }) => {
    const [answer, chart] = [found, charts[position]];
    if (!answer || !chart) return;
    const place = [chart.x.invert(offsetX), chart.y.invert(offsetY)];
    inspect(place.map((value, axis) => inUnits(answer, axis).invert(value)));
  };
  canvas.onpointermove = (event) => isHeld || follow(event);
  canvas.onpointerdown = (event) => {
    follow(event);
    isHeld = !isHeld && event.pointerType === "mouse";
  };
  canvas.ondblclick = () => zoomBy(2);
  canvas.onwheel = (event) => {
    if (!(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    follow(event);
    zoomBy(2 ** (-Math.sign(event.deltaY) * Math.min(0.5, Math.abs(event.deltaY) / 50)), "plane");
  };
  canvas.onkeydown = (event) => {
    const [arrow, factor, step] = [
      ARROWS[event.key],
      ZOOM_KEYS[event.key],
      currentWindow()[2] / 25,
    ];
    if (event.ctrlKey || event.metaKey || !(arrow || factor)) return;
    event.preventDefault();
    if (arrow) inspect([cursor[0] + step * arrow[0], cursor[1] - step * arrow[1]]);
    else zoomBy(factor);
  };
  const figure = element("figure", {}, canvas, element("figcaption", {}));
  addSaveButton(canvas);
  return figure;
}

/** @param {PlaneAnswer} answer */
function showPicture(answer) {
  const [{ plane, notes, isFinal, window }, panels] = [answer, byId("ask-plane-maps")];
  found = answer;
  if (!panels.hasChildNodes()) panels.append(...plane.maps.map(panel));
  const zoom = window[2] === 1 ? "" : `At a zoom of ${plain(1 / window[2], 3)}. `;
  panels.querySelectorAll("figcaption").forEach((caption, n) => {
    const { queries, audit } = plane.maps[n];
    caption.textContent = isFinal
      ? `${zoom}The model was asked at ${whole(queries)} points; ${audit}.`
      : `${zoom}This is a rough picture, from ${whole(queries)} points so far: ${audit}.`;
  });
  const seen = d3.sort(d3.union(...plane.maps.map((e) => e.labels), plane.anchorLabels ?? []));
  byId("ask-plane-legend").replaceChildren(
    ...seen.map((index) => key(plane.classNames[index], classColor(index))),
  );
  byId("ask-plane-notes").textContent = notes.join(" ");
  draw();
  panels.dataset.picture = isFinal ? "final" : "rough";
}

function show() {
  const [{ model, anchors }, window] = [asked(), currentWindow()];
  byId("ask-plane").hidden = anchors.length !== 3;
  if (through !== JSON.stringify(asked())) {
    [through, found, cursor, isHeld, answered] = [
      JSON.stringify(asked()),
      null,
      [0.5, 0.45],
      false,
      "",
    ];
    for (const id of ["maps", "legend", "notes"]) byId(`ask-plane-${id}`).replaceChildren();
    for (const id of ["ask-point", "ask-blend"]) byId(id).replaceChildren();
  }
  if (anchors.length !== 3) return channel.stop();
  const heading = `The plane through ${new Intl.ListFormat("en").format(anchors.map(nameOf))}`;
  byId("ask-plane-title").textContent = heading;
  const title = window[2] === 1 ? heading : `${heading}, at a zoom of ${plain(1 / window[2], 3)}`;
  const patch = { model, anchors: state.anchors, window: state.window, at: "ask-plane" };
  const wanted = { action: "plane", request: { model, anchors, window }, title, patch };
  if (channel.want(wanted, showPicture)) delete byId("ask-plane-maps").dataset.picture;
  const isOutside = cursor.some((share, n) => share < window[n] || share > window[n] + window[2]);
  if (isOutside) cursor = [0, 1].map((n) => window[n] + window[2] / 2);
  draw();
}

export function showLivePlane() {
  watch(["model", "anchors", "window"], show);
  watch(SELECTION, () => announce(byId("ask-plane-notice"), { last: true }));
  byId("ask-zoom-in").onclick = () => zoomBy(2);
  byId("ask-zoom-out").onclick = () => zoomBy(0.5);
  byId("ask-zoom-reset").onclick = () => update({ window: "0,0,1" });
}
