// The menus of the one selection that every view shows: model, split, checkpoint and pair.

import {
  current,
  currentModel,
  currentPosition,
  currentSplit,
  epochAt,
  pairByKey,
  pairKey,
  titleOf,
} from "report/current.js";
import { report } from "report/data.js";
import { byId, menu } from "report/dom.js";
import { hooks } from "report/live_hooks.js";
import { go } from "report/places.js";
import { SELECTION, state, update, watch } from "report/state.js";

const FRESH_MAP = { pin: -1, box: "", zoom: "1,0,0" };

/** @param {number[]} classes The live form fetches a pair that the report lacks. */
export const canOpen = (classes) => Boolean(pairByKey(pairKey(classes))) || hooks.canFetch(classes);

/**
 * @param {number[]} classes
 * @param {Partial<import("report/state.js").State>} more
 */
export function openPair(classes, more = {}) {
  if (canOpen(classes)) go({ ...FRESH_MAP, pair: pairKey(classes), at: "pair", ...more });
}

/** @param {number} model */
export function switchModel(model) {
  // The other model may number its classes otherwise, and have another worst pair.
  const own = state.pair ? state.pair.split("-").map(Number) : (current()?.pair.classes ?? []);
  const theirs = own.map((c) =>
    report.models[model].classNames.indexOf(currentModel().classNames[c]),
  );
  update({ model, pair: theirs.includes(-1) ? "" : pairKey(theirs), box: "", zoom: "1,0,0" });
}

/**
 * @param {string} id
 * @param {string[]} texts
 * @param {number} position
 * @param {(position: number) => void} choose
 */
function selector(id, texts, position, choose) {
  menu(id, texts, position, choose);
  /** @type {HTMLElement} */ (byId(id).parentElement).hidden = texts.length < 2;
}

function show() {
  const model = currentModel();
  const { splitTitles, checkpoints, pairs } = model;
  const [models, splits] = [report.models.map(({ name }) => name), Object.keys(splitTitles)];
  selector("model", models, report.models.indexOf(model), switchModel);
  selector("split", Object.values(splitTitles), splits.indexOf(currentSplit()), (n) =>
    update({ split: splits[n], pin: -1 }),
  );
  const epochs = checkpoints.map(({ epoch }, n) => `${epoch}${epochAt(n) ? "" : " (last)"}`);
  selector("epoch", epochs, currentPosition(), (n) => update({ epoch: epochAt(n) }));
  const [titles, open] = [pairs.map(({ classes }) => titleOf(classes)), current()?.pair];
  selector("pair-menu", titles, open ? pairs.indexOf(open) : -1, (n) =>
    update({ ...FRESH_MAP, pair: pairKey(pairs[n].classes) }),
  );
  byId("selectors").hidden = !byId("selectors").querySelector("label:not([hidden])");
}

export const showSelectors = () => watch(SELECTION, show);
