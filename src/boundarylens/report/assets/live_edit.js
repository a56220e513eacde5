// Editing a row or a text: the models' answers and its point on the map follow.

import { classColor, themeColor } from "report/colors.js";
import { currentModel } from "report/current.js";
import { button, byId, canvasById, element, menu, whole } from "report/dom.js";
import { answerNode, nameOf, samplesIn } from "report/live_cards.js";
import { Channel, form, modelNumber } from "report/live_link.js";
import { drawMap } from "report/overview.js";
import { state, update, watch } from "report/state.js";

const PAUSE = 120; // milliseconds after a key, before the models are asked
const channel = new Channel("ask-edit-status", "The edit");
/** @type {{name: string, start: string, node: HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement}[]} */
let fields = [];
let [isText, timer] = [false, 0];
/** @type {(EditAnswer & {map: Overview}) | null} */
let placed = null;

const shownMap = () => currentModel().overviews[state.overview] ?? currentModel().overviews[0];

function draw() {
  if (!placed || byId("ask-place").hidden) return;
  const { map, regions, places = [], answers } = placed;
  const faint = { ...map, ...regions, nearness: new Uint8Array(map.x.length) };
  const chart = drawMap(canvasById("ask-map"), faint, "Where it lies");
  const { x, y } = map.edges;
  const within = (/** @type {number} */ value, /** @type {Span} */ [low, high]) =>
    Math.max(low, Math.min(high, value));
  const [start, end] = places.map(([across, up]) =>
    across === null || up === null ? null : [within(across, x), within(up, y)],
  );
  if (start && end) chart.line([start, end], themeColor("ink"));
  if (start) chart.dot(start[0], start[1], 5, { stroke: themeColor("ink") });
  const fill = classColor(answers[0].prediction[0]);
  if (end) chart.dot(end[0], end[1], 8, { fill, stroke: themeColor("ink") });
  canvasById("ask-map").dataset.place = JSON.stringify(end ?? null);
  byId("ask-map-caption").textContent = [
    "The large dot is the sample as it now reads, and a line leads back to the original.",
    map.features
      ? "The regions hold the other columns at this row's values."
      : "It is placed among the samples that the model treats most alike.",
    end ? "" : "It is not drawn, because its value on an axis is missing or rare.",
    end && end.join() !== places[1].join() ? "It lies beyond this edge of the map." : "",
  ].join(" ");
}

/** @param {EditAnswer["edits"]} edits */
function markEdited({ text, cells }) {
  for (const { name, start, node } of fields) {
    const value = isText ? text : Object.hasOwn(cells, name) ? cells[name] : null;
    if (form === "saved") node.value = value ?? start;
    node.classList.toggle("is-edited", value !== null);
  }
}

function askAboutEdit() {
  clearTimeout(timer);
  const [[sample], map] = [samplesIn(state.sample), shownMap()];
  if (!fields.length || !sample) return;
  const changed = fields.filter(({ start, node }) => node.value !== start);
  const edits = isText
    ? { text: changed[0]?.node.value ?? null }
    : { cells: Object.fromEntries(changed.map(({ name, node }) => [name, node.value])) };
  const request = { model: modelNumber(), sample, columns: map.features, ...edits };
  const title = changed.length ? `An edit of ${nameOf(sample)}` : "";
  const patch = { model: request.model, sample: state.sample, at: "ask-sample" };
  const isNew = channel.want(
    { action: "edit", request, title, patch },
    (/** @type {EditAnswer} */ found) => {
      const isEdited = found.edits.text !== null || Object.keys(found.edits.cells).length > 0;
      byId("ask-answers-title").textContent =
        `Each model's answer${isEdited ? " to the edit" : ""}`;
      byId("ask-answers").replaceChildren(...found.answers.map(answerNode));
      byId("ask-answers").classList.remove("is-stale");
      markEdited(found.edits);
      if (!found.places) return;
      const isOwn = (/** @type {Overview} */ each) =>
        `${each.features}` === `${found.edits.columns}`;
      placed = { ...found, map: currentModel().overviews.find(isOwn) ?? map };
      byId("ask-map").classList.remove("is-stale");
      draw();
    },
  );
  for (const id of isNew ? ["ask-answers", "ask-map"] : []) byId(id).classList.add("is-stale");
}

/** @param {NonNullable<Form["fields"]>[number]} field */
function control({ value, options }) {
  const node = options ? document.createElement("select") : document.createElement("input");
  for (const each of options ?? []) node.append(new Option(each || "(missing)", each));
  if (!options) node.setAttribute("placeholder", "missing");
  node.value = value;
  return node;
}

/** @param {string} text */
const textBox = (text) =>
  Object.assign(document.createElement("textarea"), { value: text, rows: 7 });

/** @param {Form | null} found null closes it */
export function openEditor(found) {
  channel.stop();
  [isText, placed, fields] = [found?.text !== undefined, null, []];
  byId("ask-form").hidden = byId("ask-place").hidden = !found;
  byId("ask-answers").classList.remove("is-stale");
  if (!found) return;
  const nodes = isText
    ? [{ name: "Text", node: textBox(found.text ?? "") }]
    : (found.fields ?? []).map((each) => ({ name: each.name, node: control(each) }));
  fields = nodes.map((each) => ({ ...each, start: each.node.value }));
  for (const { node } of fields) node.disabled = form === "saved";
  const undo = button("Undo the edits", () => {
    for (const { start, node } of fields) node.value = start;
    askAboutEdit();
  });
  const rest = found.leftOut ? ` ${whole(found.leftOut)} more columns keep their values.` : "";
  byId("ask-form").replaceChildren(
    element(
      "div",
      { className: "fields" },
      ...fields.map(({ name, node }) => element("label", {}, name, node)),
    ),
    element(
      "div",
      { className: "controls for-live" },
      undo,
      element("span", { className: "note" }, `Your data does not change.${rest}`),
    ),
  );
  askAboutEdit();
}

export function showEditor() {
  byId("ask-form").onsubmit = (event) => event.preventDefault();
  byId("ask-form").oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(askAboutEdit, PAUSE);
  };
  watch(["model", "overview"], () => {
    const { overviews } = currentModel();
    const names = overviews.map((each) => each.features?.join(" × ") ?? "Data map");
    menu("ask-map-choice", names, overviews.indexOf(shownMap()), (n) => update({ overview: n }));
    if (form === "live") askAboutEdit();
    draw();
  });
}
