// Any two columns, pair or triple of classes. What the server makes joins the report's own views.

import { current, currentModel, pairByKey, pairKey, titleOf } from "report/current.js";
import { report, unpacked } from "report/data.js";
import { byId, menu } from "report/dom.js";
import { hooks } from "report/live_hooks.js";
import { Channel, form, modelNumber, offer, opened } from "report/live_link.js";
import { go } from "report/places.js";
import { openPair } from "report/selectors.js";
import { noted, numbersIn, renderAll, state, watch } from "report/state.js";

const NO_ENTRY = 2 ** 32 - 1;
const [ofColumns, ofPair, ofTriple] = ["The map", "The pair", "The triple"].map(
  (title) => new Channel("tray-status", title),
);
const chosenIn = (/** @type {string} */ id) =>
  /** @type {HTMLSelectElement} */ (byId(id)).selectedIndex;

/**
 * @param {Model} model
 * @param {Fragment} fragment
 */
function join(model, { overview, pair, sources = {}, triple, texts, rests }) {
  const start = report.catalog.texts.length;
  report.catalog.texts = report.catalog.texts.concat(texts);
  for (const [entry, rest] of Object.entries(rests))
    report.catalog.rests[start + Number(entry)] = rest;
  for (const part of overview ? [overview] : Object.values(pair?.splits ?? {}))
    part.entry = part.entry.map((entry) => (entry === NO_ENTRY ? entry : start + entry));
  for (const [split, known] of Object.entries(sources))
    model.sources[split] = model.sources[split].concat(known);
  if (overview) model.overviews.push(overview);
  if (pair) model.pairs.push(pair);
  if (triple) model.triples.push(triple);
}

/** @param {string[]} columns */
const mapOver = (columns) =>
  currentModel().overviews.findIndex((each) => `${each.features}` === `${columns}`);

function wantColumns() {
  const columns = (numbersIn(state.columns, 2) ?? []).map((n) => offer().columns[n]);
  if (columns.length < 2 || !columns.every(Boolean) || mapOver(columns) >= 0) return;
  const model = currentModel();
  const patch = { model: modelNumber(), overview: model.overviews.length, at: "top" };
  const request = { model: patch.model, columns };
  const title = `The regions over ${columns.join(" and ")}`;
  ofColumns.want({ action: "columns", request, title, patch }, (/** @type {Fragment} */ found) => {
    join(model, found);
    if (model === currentModel()) noted({ overview: mapOver(columns) });
    renderAll();
  });
}

/** @param {number[]} classes */
const canFetch = (classes) =>
  new Set(classes).size === classes.length && classes.every((c) => offer().classes.includes(c));

/**
 * @param {Channel} channel
 * @param {number[]} classes
 * @param {string} at
 */
function wantClasses(channel, classes, at) {
  if (!canFetch(classes)) return;
  const [model, request] = [currentModel(), { model: modelNumber(), classes }];
  const patch = { model: request.model, pair: pairKey(classes.slice(0, 2)), at };
  const wanted = { action: "classes", request, title: `The classes ${titleOf(classes)}` };
  const whole = { ...wanted, patch: { ...patch, third: classes[2] ?? -1 } };
  channel.want(whole, (/** @type {Fragment} */ found) => {
    join(model, found);
    renderAll();
  });
}

function wantOpenClasses() {
  const pair = state.pair ? state.pair.split("-").map(Number) : (current()?.pair.classes ?? []);
  if (pair.length !== 2) return;
  if (!pairByKey(pairKey(pair))) return wantClasses(ofPair, pair, "pair");
  const three = [...pair, state.third];
  const isThere = currentModel().triples.some(({ classes }) => pairKey(classes) === pairKey(three));
  if (offer().hasTriples && !isThere) wantClasses(ofTriple, three, "triple-part");
}

function showMenus() {
  const [{ columns, classes, hasTriples }, { classNames }] = [offer(), currentModel()];
  const names = classes.map((index) => classNames[index]);
  /** @type {[string, string[], number][]} */
  const menus = [
    ["ask-across", columns, 0],
    ["ask-up", columns, 1],
    ["ask-class-0", names, 0],
    ["ask-class-1", names, 1],
    ["ask-class-2", ["no third class", ...names], 0],
  ];
  for (const [id, texts, first] of menus)
    menu(
      id,
      texts,
      byId(id).dataset.options === JSON.stringify(texts) ? chosenIn(id) : first,
      String,
    );
  byId("ask-columns").hidden = columns.length < 2;
  byId("ask-classes").hidden = classes.length < 3;
  byId("ask-third").hidden = !hasTriples;
  byId("ask-choose").hidden = columns.length < 2 && classes.length < 3;
}

/** @param {number[]} chosen */
function areDifferent(chosen) {
  const are = new Set(chosen).size === chosen.length;
  byId("ask-choose-status").textContent = are ? "" : "One is chosen twice; choose different ones.";
  return are;
}

function connectForms() {
  byId("ask-columns").onsubmit = (event) => {
    event.preventDefault();
    const chosen = ["ask-across", "ask-up"].map(chosenIn);
    if (!areDifferent(chosen)) return;
    const known = mapOver(chosen.map((n) => offer().columns[n]));
    go({ columns: chosen.join(), overview: known < 0 ? state.overview : known, at: "top" });
  };
  byId("ask-classes").onsubmit = (event) => {
    event.preventDefault();
    const [a, b, third = -1] = [0, 1, 2].map(
      (n) => offer().classes[chosenIn(`ask-class-${n}`) - Number(n === 2)],
    );
    if (!areDifferent([a, b, third])) return;
    openPair([a, b], third < 0 ? {} : { third, at: "triple-part" });
  };
}

/** A saved file's own views get all that was opened, in the order in which it came. */
export async function restoreChoices() {
  for (const { action, request, packed = "" } of opened.values())
    if (["columns", "classes"].includes(action))
      join(report.models[Number(request.model)], await unpacked(packed));
}

export function showChoices() {
  if (form !== "live") return;
  hooks.canFetch = canFetch;
  watch(["model"], showMenus);
  watch(["model", "columns"], wantColumns);
  watch(["model", "pair", "third"], wantOpenClasses);
  connectForms();
}
