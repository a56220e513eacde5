// The model, pair and checkpoint that the state points at, with a fallback for each.

import { report } from "report/data.js";
import { state } from "report/state.js";

/** @param {number[]} classes */
export const pairKey = (classes) => [...classes].sort((a, b) => a - b).join("-");

export const currentModel = () => report.models[state.model] ?? report.models[0];

/** @param {number[]} classes */
export const titleOf = (classes) =>
  classes.map((index) => currentModel().classNames[index]).join(" / ");

/** @param {string} key */
export const pairByKey = (key) =>
  currentModel().pairs.find((pair) => pairKey(pair.classes) === key);

/** Null if the model has no pair to show. */
export function current() {
  const model = currentModel();
  const pair = pairByKey(state.pair) ?? model.pairs[0];
  if (!pair) return null;
  const splitName = Object.hasOwn(pair.splits, state.split) ? state.split : "train";
  const split = pair.splits[splitName];
  const last = split.frames.length - 1;
  const position = state.frame < 0 ? last : Math.min(state.frame, last);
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
