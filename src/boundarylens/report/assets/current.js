// The model, split, checkpoint and pair that the state points at, with a fallback for each.

import { report } from "report/data.js";
import { state } from "report/state.js";

/** @param {number[]} classes */
export const pairKey = (classes) => [...classes].sort((a, b) => a - b).join("-");

export const currentModel = () => report.models[state.model] ?? report.models[0];

export const currentSplit = () =>
  Object.hasOwn(currentModel().splitTitles, state.split) ? state.split : "train";

/** The position of the model's checkpoint that is nearest to the chosen epoch. */
export function currentPosition() {
  const { checkpoints } = currentModel();
  const nearest = d3.minIndex(checkpoints, ({ epoch }) => Math.abs(epoch - Number(state.epoch)));
  return state.epoch === "" || nearest < 0 ? Math.max(0, checkpoints.length - 1) : nearest;
}

/**
 * The state's name for one of the model's checkpoints.
 * @param {number} position
 */
export function epochAt(position) {
  const { checkpoints } = currentModel();
  return position < checkpoints.length - 1 ? String(checkpoints[position].epoch) : "";
}

/** @param {number[]} classes */
export const titleOf = (classes) =>
  classes.map((index) => currentModel().classNames[index]).join(" / ");

/** @param {string} split */
export const samplesOf = (split, model = currentModel()) =>
  model.splitTitles[split] === "all" ? "samples" : `${model.splitTitles[split] ?? split} samples`;

/** @param {string} key */
export const pairByKey = (key) =>
  currentModel().pairs.find((pair) => pairKey(pair.classes) === key);

/** Null if the model has no pair to show. */
export function current() {
  const model = currentModel();
  const pair = pairByKey(state.pair) ?? model.pairs[0];
  if (!pair) return null;
  const splitName = Object.hasOwn(pair.splits, currentSplit()) ? currentSplit() : "train";
  const split = pair.splits[splitName];
  const last = split.frames.length - 1;
  const position = Math.min(currentPosition(), last);
  const frame = split.frames[position];
  const views = /** @type {View[]} */ (["neighbors", "exact", "decision"]).filter(
    (view) => view in frame,
  );
  const view = views.find((each) => each === state.view) ?? views[0];
  const checkpoints = model.checkpoints.slice(-split.frames.length);
  const projection = /** @type {Projection} */ (frame[view]);
  // An untrained network's features have another scale, so they do not set the axes.
  const firstTrained = last > 1 && checkpoints[0].epoch === 0 ? 1 : 0;
  return {
    model,
    pair,
    splitName,
    split,
    position,
    frame,
    views,
    view,
    projection,
    checkpoints,
    firstTrained,
  };
}

/** @typedef {NonNullable<ReturnType<typeof current>>} Current */

/**
 * What a view of the open pair really shows.
 * @param {Current} now
 * @returns {Scope}
 */
export const scopeOf = ({ pair, splitName }) => ({
  split: splitName,
  pair: pair.classes,
  last: !pair.followed,
});

/**
 * A drawn point as a sample. Its distance is positive on its own class's side.
 * @param {Current} now
 * @param {number} point
 * @returns {Sample}
 */
export function sampleAt({ model, pair, split, frame }, point) {
  const side = split.second[point] ? 1 : -1;
  return {
    index: split.index[point],
    label: model.classNames[pair.classes[split.second[point]]],
    prediction: model.classNames[frame.prediction[point]],
    distance: frame.exact ? side * frame.exact.x[point] : null,
    logit_gap: frame.gap ? side * frame.gap[point] : null,
    entry: split.entry[point],
  };
}

/**
 * These points, the farthest across the boundary first.
 * @param {Current} now
 * @param {Iterable<number>} points
 */
export function hardestFirst({ split, frame }, points) {
  const toward = frame.exact?.x ?? frame.gap ?? [];
  return d3.sort(points, (point) => (split.second[point] ? 1 : -1) * toward[point]);
}
